# `make bench` runs the whole suite. BENCH passes arguments: make bench BENCH='rate-32 --only race,quill'
BENCH_DIR := $(TARGET_DIR)/bench
BENCH_QUILL := $(BENCH_DIR)/quill/include
BENCH_CXXFLAGS := -std=c++20 -pthread -Wall -Wextra -Werror -Iinclude -isystem $(BENCH_QUILL)
BENCH_DRIVERS := $(BENCH_DIR)/drivers

PACKAGES += default-jdk-headless libace-dev libspdlog-dev maven ripgrep zstd
CONDA_TESTS += lint-bench
LINTS += $(BENCH_DRIVERS)/jvm

.PHONY: bench bench-build bench-publish bench-python bench-sites lint-bench

bench: build bench-build
	$(TARGET_DIR)/release/race-bench $(BENCH)

# A peer that cannot be installed or built does not stop the suite, which names it as missing.
bench-build:
	$(CARGO) build --release --locked -p race-bench
	$(MAKE) --no-print-directory $(addprefix $(BENCH_DRIVERS)/,race statements baselines)
	-$(MAKE) --no-print-directory --keep-going deps $(addprefix $(BENCH_DRIVERS)/,quill spdlog ace jvm) bench-python

# The driver lies among the packages, and so finds them.
bench-python: wheel
	python3 -m pip install --quiet --upgrade --target $(BENCH_DIR)/python $(WHEELS)/*.whl $(TABLE_READERS) mcap==1.6.0 numpy
	install bench/drivers/tables.py $(BENCH_DIR)/python/tables

bench-publish:
	$(CARGO) run --release --locked -p race-bench -- --publish docs/performance.md

bench-sites: | $(BENCH_QUILL)
	bench/sites.sh include $(BENCH_QUILL)

lint-bench: deps | $(BENCH_QUILL)
	$(CXX) $(BENCH_CXXFLAGS) $(BENCH_SPDLOG) -fsyntax-only bench/drivers/*.cpp

$(BENCH_QUILL):
	micromamba create -qy -p $(BENCH_DIR)/quill -c conda-forge --no-deps quill=7.3.0

$(BENCH_DIR)/jars/fetched: bench/drivers/java/pom.xml | deps
	tests/jars.sh $< $(@D)
	touch $@

$(BENCH_DRIVERS)/jvm: bench/drivers/java/run.sh $(wildcard bench/drivers/java/*.java) $(BENCH_DIR)/jars/fetched
	javac -Xlint:all,-classfile,-path -Werror -proc:none -cp '$(BENCH_DIR)/jars/*' -d $(BENCH_DIR)/classes $(filter %.java,$^)
	install -D $< $@

BENCH_SPDLOG := -DSPDLOG_COMPILED_LIB -DSPDLOG_FMT_EXTERNAL

$(BENCH_DRIVERS)/race $(BENCH_DRIVERS)/statements: $(wildcard include/race.h* include/race/*)
$(BENCH_DRIVERS)/race $(BENCH_DRIVERS)/statements: BENCH_LINK = -L$(TARGET_DIR)/release -Wl,-rpath,$(TARGET_DIR)/release -lrace
$(BENCH_DRIVERS)/spdlog: BENCH_LINK = $(BENCH_SPDLOG) -lspdlog -lfmt
$(BENCH_DRIVERS)/ace: BENCH_LINK = -lACE
$(BENCH_DRIVERS)/quill: | $(BENCH_QUILL)

$(BENCH_DRIVERS)/%: bench/drivers/%.cpp $(wildcard bench/drivers/*.hpp)
	@mkdir -p $(@D)
	$(CXX) $(BENCH_CXXFLAGS) -O3 -DNDEBUG -o $@ $< $(BENCH_LINK)
