# The race command's own tests run under cargo, and ask tcpdump and date for a second opinion.
# This one asks the readers of Parquet.
TESTS += test-duckdb
PACKAGES += bzip2 locales tcpdump tzdata xz-utils zstd

.PHONY: test-duckdb

test-duckdb: build python-tools
	PYTHONPATH=$(PYTHON_TOOLS) race-cli/tests/duckdb/run.sh $(TARGET_DIR)/release
