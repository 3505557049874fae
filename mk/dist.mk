# `make dist`: a tarball and a .deb for x86-64 with glibc 2.17 or later, in target/dist. It needs micromamba.
TESTS += test-packages test-operating
PACKAGES += cmake g++ git libace-dev pkg-config systemd

DIST_DIR := $(TARGET_DIR)/dist
# Compilers with the headers and the libraries of that glibc, and OpenSSL to link into the command.
DIST_TOOLS := $(DIST_DIR)/tools
DIST_OPENSSL := $(DIST_DIR)/openssl
WITH_DIST_TOOLS := PATH="$(DIST_TOOLS)/bin:$$PATH"
PROMTOOL := $(TARGET_DIR)/prometheus/usr/bin/promtool

.PHONY: dist dist-build test-dist test-packages test-operating

$(DIST_TOOLS)/bin/cc:
	micromamba create --quiet --yes --prefix "$(DIST_TOOLS)" --channel conda-forge sysroot_linux-64=2.17 gcc=13 gxx=13 patchelf

# With this prefix it looks for certificates in /etc/ssl.
$(DIST_OPENSSL)/lib/libssl.a:
	micromamba create --quiet --yes --prefix "$(DIST_OPENSSL)" --relocate-prefix /etc --channel conda-forge libopenssl-static=3
	rm -r "$(DIST_OPENSSL)"/lib/*.so* "$(DIST_OPENSSL)/lib/pkgconfig"

dist-build: $(DIST_TOOLS)/bin/cc $(DIST_OPENSSL)/lib/libssl.a
	$(WITH_DIST_TOOLS) OPENSSL_DIR="$(DIST_OPENSSL)" OPENSSL_STATIC=1 LIBZ_SYS_STATIC=1 PKG_CONFIG_LIBDIR=/nonexistent \
	    $(CARGO) build --release --locked --target-dir "$(DIST_DIR)" -p race-ffi -p race-cli --features kafka

# Those compilers leave their own directory in each program's search path.
dist: dist-build
	$(WITH_DIST_TOOLS) patchelf --remove-rpath "$(DIST_DIR)/release/race" "$(DIST_DIR)/release/librace.so"
	race-ffi/package/dist.sh "$(DIST_DIR)/release" "$(DIST_DIR)"

test-dist: deps dist
	tests/packages/run.sh "$(DIST_DIR)"
	tests/packages/old_glibc.sh "$(DIST_DIR)" "$(DIST_TOOLS)"

# The same packages of the usual build, and the CMake project.
test-packages: deps build
	race-ffi/package/dist.sh "$(BUILD_DIR)" "$(TARGET_DIR)/packages"
	tests/packages/run.sh "$(TARGET_DIR)/packages"
	CARGO_TARGET_DIR="$(TARGET_DIR)" tests/packages/fetch.sh "$(BUILD_DIR)"

# Only this program is taken out of the package, whose server would start if it were installed.
$(PROMTOOL): | deps
	mkdir -p "$(TARGET_DIR)/prometheus"
	cd "$(TARGET_DIR)/prometheus" && rm -f ./*.deb && \
	    { apt-get download -q prometheus || { $(AS_ROOT) apt-get update -q && apt-get download -q prometheus; }; } && \
	    dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool

test-operating: deps build $(PROMTOOL)
	PATH="$(BUILD_DIR):$(dir $(PROMTOOL)):$$PATH" tests/packages/operating.sh
