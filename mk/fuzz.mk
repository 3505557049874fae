# `make fuzz` runs each target in turn, and `make fuzz-queue` one. They need a nightly compiler and
# `cargo install cargo-fuzz`. Inputs that fail are saved in fuzz/artifacts.
FUZZ_SECONDS ?= 120
FUZZ_RUNS := $(patsubst fuzz/targets/%.rs,fuzz-%,$(wildcard fuzz/targets/*.rs))
KEPT_LOG := tests/logs/v1

LINTS += lint-fuzz

.PHONY: fuzz $(FUZZ_RUNS) lint-fuzz

fuzz: $(FUZZ_RUNS)

fuzz-base: FUZZ_SEEDS = $(KEPT_LOG)/race.base
fuzz-cursor: FUZZ_SEEDS = $(KEPT_LOG)/cursors/*
fuzz-index: FUZZ_SEEDS = $(KEPT_LOG)/race.idx
fuzz-part fuzz-snapshot: FUZZ_SEEDS = $(lastword $(sort $(wildcard $(KEPT_LOG)/*.log)))
fuzz-queue: FUZZ_SEEDS = $(KEPT_LOG)/race.queue
fuzz-status: FUZZ_SEEDS = $(KEPT_LOG)/race.status

# Each input becomes a log on disk, so speed is scarce: hence the tmpfs, and no sanitizer for parsers
# that are safe Rust. The ulimit catches a large allocation even if it is never touched.
FUZZ_FLAGS = --sanitizer none --codegen-units 16 --target-dir $(TARGET_DIR)/fuzz

$(FUZZ_RUNS): fuzz-%:
	mkdir -p fuzz/corpus/$*
	$(if $(FUZZ_SEEDS),cp $(FUZZ_SEEDS) fuzz/corpus/$*)
	$(CARGO) +nightly fuzz build $(FUZZ_FLAGS) $*
	ulimit -d 524288 && TMPDIR=/dev/shm $(CARGO) +nightly fuzz run $(FUZZ_FLAGS) $* -- \
	    -max_total_time=$(FUZZ_SECONDS) -timeout=10 -rss_limit_mb=512 -len_control=0

lint-fuzz:
	$(CARGO) fmt --manifest-path fuzz/Cargo.toml --check
	$(CARGO) clippy --manifest-path fuzz/Cargo.toml --target-dir $(TARGET_DIR) --no-default-features -- -D warnings
