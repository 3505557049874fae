# `make fuzz` runs each target in turn, and `make fuzz-queue` one. Inputs that fail are saved in
# fuzz/artifacts: to run one again, give its path to the target's program.
FUZZ_INPUTS ?= 1000000
FUZZ_RUNS := $(patsubst fuzz/targets/%.rs,fuzz-%,$(wildcard fuzz/targets/*.rs))

LINTS += lint-fuzz

.PHONY: fuzz fuzz-build $(FUZZ_RUNS) lint-fuzz

fuzz: $(FUZZ_RUNS)

# libFuzzer's coverage counters, and no sanitizer: the parsers are safe Rust. Naming the target keeps
# the flags away from build scripts.
FUZZ_HOST = $(shell rustc --print host-tuple)
FUZZ_RUSTFLAGS := -Cpasses=sancov-module \
    $(addprefix -Cllvm-args=-sanitizer-coverage-,level=3 inline-8bit-counters pc-table)

fuzz-build:
	RUSTFLAGS='$(FUZZ_RUSTFLAGS)' $(CARGO) build --release --locked --manifest-path fuzz/Cargo.toml \
	    --target $(FUZZ_HOST) --target-dir $(TARGET_DIR)/fuzz

# The ulimit catches a large allocation even if it is never touched.
$(FUZZ_RUNS): fuzz-%: fuzz-build
	mkdir -p fuzz/corpus/$* fuzz/artifacts
	ulimit -d 524288 && TMPDIR=/dev/shm $(TARGET_DIR)/fuzz/$(FUZZ_HOST)/release/$* fuzz/corpus/$* \
	    -runs=$(FUZZ_INPUTS) -timeout=10 -rss_limit_mb=512 -len_control=0 -artifact_prefix=fuzz/artifacts/$*-

lint-fuzz:
	$(CARGO) fmt --manifest-path fuzz/Cargo.toml --check
	$(CARGO) clippy --manifest-path fuzz/Cargo.toml --target-dir $(TARGET_DIR) --no-default-features -- -D warnings
