# The race command's own tests run under cargo, and ask tcpdump and date for a second opinion.
# This one asks the readers of Parquet.
TESTS += test-duckdb
PACKAGES += bzip2 locales python3-pip tcpdump tzdata xz-utils zstd

PARQUET_TOOLS := duckdb==2.0.0 fastparquet==2026.11.0 pandas==3.1.2 pyarrow==27.0.0 mypy==2.5.0 ruff==0.17.8
PARQUET_DIR := $(TARGET_DIR)/parquet-tools

.PHONY: test-duckdb

$(PARQUET_DIR)/installed: mk/cli.mk | deps
	rm -rf $(PARQUET_DIR)
	python3 -m pip install --quiet --target $(PARQUET_DIR) $(PARQUET_TOOLS)
	touch $@

test-duckdb: export PYTHONPATH := $(PARQUET_DIR)
test-duckdb: build $(PARQUET_DIR)/installed
	$(PARQUET_DIR)/bin/ruff check --no-cache race-cli/tests/duckdb
	python3 -m mypy --strict --ignore-missing-imports --follow-imports=skip --cache-dir=/dev/null race-cli/tests/duckdb
	race-cli/tests/duckdb/run.sh $(TARGET_DIR)/release
