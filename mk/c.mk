# The C, C++ and ACE interfaces: race.h, and the tests of an installed copy.

TESTS += test-c
SLOW_TESTS += test-cargo-git
CONDA_TESTS += test-other-releases
LINTS += lint-header
PACKAGES += clang cmake g++ git libace-dev libfmt-dev libspdlog-dev pkg-config valgrind

# ACE 7 needs C++11, so only an older one can show that the adapter is C++98.
OLD_ACE = $(TARGET_DIR)/ace-6.5.12
# Readers render as this release of {fmt} does.
FMT = $(TARGET_DIR)/fmt-12.2.0
# --workspace, so that the tests can use what it builds.
print_header = { $(CARGO) build --quiet --locked --workspace --example header && "$(TARGET_DIR)/debug/examples/header"; }

.PHONY: header lint-header test-c test-other-releases test-cargo-git

header:
	$(print_header) > "$(TARGET_DIR)/race.h"
	cp "$(TARGET_DIR)/race.h" include/race.h

lint-header:
	$(print_header) | diff -u include/race.h - || { echo "include/race.h is stale: run make header"; exit 1; }

$(OLD_ACE)/lib/libACE.so:
	micromamba create --quiet --yes --no-deps --prefix "$(OLD_ACE)" --channel conda-forge ace=6.5.12

$(FMT)/include/fmt/format.h:
	micromamba create --quiet --yes --no-deps --prefix "$(FMT)" --channel conda-forge fmt=12.2.0

test-c: deps build
	tests/c/run.sh "$(BUILD_DIR)"

test-other-releases: deps build $(OLD_ACE)/lib/libACE.so $(FMT)/include/fmt/format.h
	tests/c/other_releases.sh "$(BUILD_DIR)" "$(OLD_ACE)" "$(FMT)"

test-cargo-git: deps
	CARGO_TARGET_DIR="$(TARGET_DIR)" tests/c/cargo_git.sh
