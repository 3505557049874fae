# The checks of unsafe code. They need Rust's nightly toolchain, and install it. CONTRIBUTING.md says
# what each runs.
TESTS += test-miri test-address-rust
PACKAGES += clang llvm

NIGHTLY := rustup run nightly
NIGHTLY_HOST = $(shell $(NIGHTLY) rustc --print host-tuple)
SANITIZERS := address thread
SANITIZED_RUST := $(SANITIZERS:%=test-%-rust)
SANITIZED_C := $(SANITIZERS:%=test-%-c)

# Naming the target keeps the flags away from build scripts. ThreadSanitizer must also see the
# standard library's locks.
sanitized = RUSTFLAGS=-Zsanitizer=$* $(NIGHTLY) cargo $(1) --locked -p race-tests -p race-ffi \
    --target $(NIGHTLY_HOST) --target-dir $(TARGET_DIR)/$* $(if $(filter thread,$*),-Zbuild-std)

.PHONY: sanitize nightly test-miri $(SANITIZED_RUST) $(SANITIZED_C)

sanitize: test-miri $(SANITIZED_RUST) $(SANITIZED_C)

nightly: deps
	rustup run --install nightly rustc --version
	rustup component add --toolchain nightly miri rust-src

# The other unit tests are of safe code, or make calls that Miri lacks.
test-miri: nightly
	$(NIGHTLY) cargo miri setup
	$(NIGHTLY) cargo miri test --locked --target-dir $(TARGET_DIR) --lib -p race-core -p race-logfile -p race-ffi \
	    -- queue:: crc:: args:: growable:: last_error::

$(SANITIZED_RUST): test-%-rust: nightly
	$(call sanitized,test) --test write

$(SANITIZED_C): test-%-c: nightly
	$(call sanitized,build) --lib
	tests/c/sanitized.sh $* "$(TARGET_DIR)/$*/$(NIGHTLY_HOST)/debug" "$$($(NIGHTLY) rustc --print target-libdir)"
