# The checks of unsafe code. CONTRIBUTING.md says what each runs.
TESTS += test-address-rust
BUILDS += build-address-rust
PACKAGES += clang llvm

NIGHTLY := rustup run nightly
# The stable compiler has AddressSanitizer too, so that `make test` needs no second toolchain.
TOOLCHAIN = $(if $(filter thread,$*),$(NIGHTLY),env RUSTC_BOOTSTRAP=1)
SANITIZERS := address thread
SANITIZED_RUST := $(SANITIZERS:%=test-%-rust)
SANITIZED_C := $(SANITIZERS:%=test-%-c)

# Naming the target keeps the flags away from build scripts. ThreadSanitizer must also see the
# standard library's locks.
sanitized = RUSTFLAGS=-Zsanitizer=$* $(TOOLCHAIN) cargo $(1) --locked -p race-tests -p race-ffi \
    --target host-tuple --target-dir $(TARGET_DIR)/$* $(if $(filter thread,$*),-Zbuild-std)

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

test-thread-rust test-thread-c: nightly

build-%-rust:
	$(call sanitized,test) --test write --no-run

$(SANITIZED_RUST): test-%-rust: deps
	$(call sanitized,test) --test write

$(SANITIZED_C): test-%-c: deps
	$(call sanitized,build) --lib
	tests/c/sanitized.sh $* "$(TARGET_DIR)/$*/$$(rustc --print host-tuple)/debug" "$$($(TOOLCHAIN) rustc --print target-libdir)"
