# The race command's own tests run under cargo, and ask tcpdump for a second opinion. This one asks DuckDB.
TESTS += test-duckdb
PACKAGES += locales python3-pip tcpdump tzdata

DUCKDB_VERSION := 2.0.0
DUCKDB_DIR := $(TARGET_DIR)/duckdb-$(DUCKDB_VERSION)

.PHONY: test-duckdb

$(DUCKDB_DIR)/duckdb: | deps
	python3 -m pip install --quiet --target $(DUCKDB_DIR) duckdb==$(DUCKDB_VERSION)

test-duckdb: build $(DUCKDB_DIR)/duckdb
	PYTHONPATH=$(DUCKDB_DIR) race-cli/tests/duckdb/run.sh $(TARGET_DIR)/release
