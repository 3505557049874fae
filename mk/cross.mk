# Other platforms. These targets install Debian's compilers for them, and add Rust's standard library with rustup.
CROSS_PACKAGES := gcc-aarch64-linux-gnu libc6-dev-arm64-cross musl-tools qemu-user
MUSL := --target x86_64-unknown-linux-musl
AARCH64 := --target aarch64-unknown-linux-gnu
CROSS_TESTS ?= --test write

.PHONY: cross-tools check-cross test-musl test-aarch64

cross-tools:
	$(MAKE) --no-print-directory deps PACKAGES='$(CROSS_PACKAGES)'
	rustup target add $(filter-out --target,$(MUSL) $(AARCH64))

check-cross: cross-tools
	$(CARGO) check --locked -p race-ffi -p race-cli $(MUSL) $(AARCH64)

test-musl: cross-tools
	$(CARGO) test --locked -p race-tests $(MUSL) $(CROSS_TESTS)

# Under qemu-user a test cannot start itself again as a child, which the one that is skipped does.
test-aarch64: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER := aarch64-linux-gnu-gcc
test-aarch64: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER := qemu-aarch64 -L /usr/aarch64-linux-gnu
test-aarch64: cross-tools
	$(CARGO) test --locked -p race-tests $(AARCH64) $(CROSS_TESTS) -- --skip all_threads_run_on_cpus
