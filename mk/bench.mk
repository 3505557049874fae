# `make bench` runs the whole suite. BENCH passes arguments: make bench BENCH='rate-32 --only race,quill'
BENCH_DIR := $(TARGET_DIR)/bench
BENCH_QUILL := $(BENCH_DIR)/quill/include
BENCH_CXXFLAGS := -std=c++20 -pthread -Wall -Wextra -Werror -Iinclude -isystem $(BENCH_QUILL)
BENCH_DRIVERS := $(BENCH_DIR)/drivers

PACKAGES += libace-dev libspdlog-dev
CONDA_TESTS += lint-bench

.PHONY: bench bench-build bench-publish bench-sites lint-bench

bench: build bench-build
	$(TARGET_DIR)/release/race-bench $(BENCH)

# A peer that cannot be installed or built does not stop the suite, which names it as missing.
bench-build:
	$(CARGO) build --release --locked -p race-bench
	$(MAKE) --no-print-directory $(addprefix $(BENCH_DRIVERS)/,race statements baselines)
	-$(MAKE) --no-print-directory --keep-going deps $(addprefix $(BENCH_DRIVERS)/,quill spdlog ace)

bench-publish:
	$(CARGO) run --release --locked -p race-bench -- --publish docs/performance.md

bench-sites: | $(BENCH_QUILL)
	bench/sites.sh include $(BENCH_QUILL)

lint-bench: deps | $(BENCH_QUILL)
	$(CXX) $(BENCH_CXXFLAGS) $(BENCH_SPDLOG) -fsyntax-only bench/drivers/*.cpp

$(BENCH_QUILL):
	micromamba create -qy -p $(BENCH_DIR)/quill -c conda-forge --no-deps quill=7.3.0

BENCH_SPDLOG := -DSPDLOG_COMPILED_LIB -DSPDLOG_FMT_EXTERNAL

$(BENCH_DRIVERS)/race $(BENCH_DRIVERS)/statements: $(wildcard include/race.h* include/race/*)
$(BENCH_DRIVERS)/race $(BENCH_DRIVERS)/statements: BENCH_LINK = -L$(TARGET_DIR)/release -Wl,-rpath,$(TARGET_DIR)/release -lrace
$(BENCH_DRIVERS)/spdlog: BENCH_LINK = $(BENCH_SPDLOG) -lspdlog -lfmt
$(BENCH_DRIVERS)/ace: BENCH_LINK = -lACE
$(BENCH_DRIVERS)/quill: | $(BENCH_QUILL)

$(BENCH_DRIVERS)/%: bench/drivers/%.cpp $(wildcard bench/drivers/*.hpp)
	@mkdir -p $(@D)
	$(CXX) $(BENCH_CXXFLAGS) -O3 -DNDEBUG -o $@ $< $(BENCH_LINK)
