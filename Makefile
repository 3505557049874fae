CARGO ?= cargo
TARGET_DIR ?= $(or $(CARGO_TARGET_DIR),$(CURDIR)/target)

# Each file in mk/ adds its targets and its Debian packages to these.
TESTS :=
CONDA_TESTS :=
SLOW_TESTS :=
BUILDS := build
LINTS :=
PACKAGES := procps python3 shellcheck

.DEFAULT_GOAL := build
.NOTPARALLEL:
include $(sort $(wildcard mk/*.mk))

.PHONY: build deps test test-conda test-slow test-rust lint

build:
	$(CARGO) build --release --locked

# The tests start an sshd of their own. A machine that had none must not begin to listen on port 22.
deps:
	@missing=$$(for package in $(sort $(PACKAGES)); do \
	    dpkg-query -W -f '$${Status}' $$package 2>/dev/null | grep -q 'ok installed' || echo $$package; done); \
	if [ -n "$$missing" ]; then \
	    as_root=$$([ "$$(id -u)" = 0 ] || echo sudo); \
	    case $$missing in *openssh-server*) $$as_root install -vD /dev/null /etc/ssh/sshd_not_to_be_run;; esac; \
	    $$as_root apt-get update -q && \
	    $$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $$missing; \
	fi

# BUILDS have directories of their own, so they can go on while the first tests wait for a disk or a broker.
test: deps
	@MAKE='$(MAKE)' BUILDS='$(BUILDS)' tests/suites.sh test-rust test-kafka $(filter-out test-kafka,$(TESTS))

# What needs packages from conda-forge, and so micromamba.
test-conda: deps
	@MAKE='$(MAKE)' tests/suites.sh $(CONDA_TESTS)

# What needs a whole build of its own, for which CI has no time. Run it before a release.
test-slow: deps
	@MAKE='$(MAKE)' tests/suites.sh $(SLOW_TESTS)

test-rust: deps
	$(CARGO) test --workspace --locked --no-fail-fast

lint: deps $(LINTS)
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets --all-features --locked -- -D warnings
	RUSTDOCFLAGS="-D warnings" $(CARGO) doc --workspace --all-features --no-deps --locked
	shellcheck .ci/run $$(git ls-files '*.sh')
