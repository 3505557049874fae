# The Python package, and the linters of all Python code.
TESTS += test-python
SLOW_TESTS += test-python-git
BUILDS += quick-wheel
LINTS += lint-python
PACKAGES += git python3-pip python3-venv tzdata

MATURIN := maturin==1.17.3
TABLE_READERS := polars==2.2.0 pyarrow==27.0.0
PYTHON_PINS := $(MATURIN) $(TABLE_READERS) duckdb==2.0.0 fastparquet==2026.11.0 matplotlib==3.11.2 pandas==3.1.2 \
    mypy==2.5.0 pytest==9.2.0 ruff==0.17.8
PYTHON_TOOLS := $(TARGET_DIR)/python-tools
PYTHON_CODE := race-python/python race-python/tests race-cli/tests/duckdb examples/incident.py bench/drivers/tables.py
WHEELS := $(TARGET_DIR)/wheels
BUILD_WHEEL = $(PYTHON_TOOLS)/bin/maturin build --quiet --manifest-path race-python/Cargo.toml
# Cargo gives a package that is built alone other features, so it can reuse little. Unoptimised, it is quick all the same.
QUICKLY := CARGO_TARGET_DIR=$(TARGET_DIR)/python CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_DEBUG=false
TEST_PACKAGE = race-python/tests/run.sh $(PYTHON_TOOLS) $(TARGET_DIR)/release

.PHONY: python-tools wheel quick-wheel test-python test-python-git lint-python

python-tools: $(PYTHON_TOOLS)/installed

$(PYTHON_TOOLS)/installed: mk/python.mk | deps
	rm -rf $(PYTHON_TOOLS)
	python3 -m pip install --quiet --target $(PYTHON_TOOLS) $(PYTHON_PINS)
	touch $@

wheel: python-tools
	rm -rf $(WHEELS)
	$(BUILD_WHEEL) --release --out $(WHEELS)

# `make test` begins this beside the first suites. So the tools come before those, and two builds take turns.
test: python-tools

quick-wheel: python-tools
	$(QUICKLY) flock $(PYTHON_TOOLS) $(BUILD_WHEEL)

test-python: build quick-wheel
	$(TEST_PACKAGE) $(TARGET_DIR)/python/wheels/racelog-$(RACE_VERSION)-*.whl

# It installs what is committed, as pip does for a user.
test-python-git: build python-tools
	$(QUICKLY) MATURIN_PEP517_ARGS='--profile dev' $(TEST_PACKAGE) 'git+file://$(CURDIR)#subdirectory=race-python' -k test_docs

lint-python: python-tools
	$(PYTHON_TOOLS)/bin/ruff check --no-cache $(PYTHON_CODE)
	$(PYTHON_TOOLS)/bin/ruff format --no-cache --check race-python
	PYTHONPATH=$(PYTHON_TOOLS) python3 -m mypy --config-file race-python/pyproject.toml $(PYTHON_CODE)
