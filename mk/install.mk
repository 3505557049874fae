# make install [PREFIX=/usr/local] [DESTDIR=...]

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
BUILD_DIR ?= $(TARGET_DIR)/release
OBJCOPY ?= objcopy
CXXFLAGS ?= -O2

# The service must be built against the ACE that the application uses.
ACE_CFLAGS ?= $(shell pkg-config --silence-errors --cflags ACE)
ACE_LIBS ?= $(shell pkg-config --silence-errors --libs ACE)

RACE_VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
RACE_SONAME = librace.so.0
installed_lib = $(DESTDIR)$(LIBDIR)
in_scratch = set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT

.PHONY: install install-library install-archive install-packages install-command install-ace

# sudo hides the user's cargo, so `make && sudo make install` installs what was built.
install: $(if $(shell command -v $(CARGO)),build)
install: install-library install-archive install-packages install-command install-ace

install-library:
	install -Dm755 "$(BUILD_DIR)/librace.so" "$(installed_lib)/librace.so.$(RACE_VERSION)"
	ln -sf librace.so.$(RACE_VERSION) "$(installed_lib)/$(RACE_SONAME)"
	ln -sf $(RACE_SONAME) "$(installed_lib)/librace.so"
	install -Dm644 -t "$(DESTDIR)$(INCLUDEDIR)" include/*.h include/*.hpp
	install -Dm644 -t "$(DESTDIR)$(INCLUDEDIR)/race" include/race/*.h include/race/*.hpp

install-archive:
	LD="$(LD)" OBJCOPY="$(OBJCOPY)" AR="$(AR)" race-ffi/package/archive.sh "$(BUILD_DIR)" "$(installed_lib)/librace.a"

install-packages:
	$(in_scratch); \
	printf 'prefix=%s\nlibdir=%s\nincludedir=%s\nversion=%s\n' "$(PREFIX)" "$(LIBDIR)" "$(INCLUDEDIR)" $(RACE_VERSION) \
	    | cat - race-ffi/package/race.pc.in > "$$scratch/race.pc"; \
	for file in raceConfig.cmake raceConfigVersion.cmake; do \
	    sed -e 's|@VERSION@|$(RACE_VERSION)|' -e 's|@SONAME@|$(RACE_SONAME)|' \
	        -e "s|@INCLUDE_FROM_LIB@|$$(realpath -m --relative-to="$(installed_lib)" "$(DESTDIR)$(INCLUDEDIR)")|" \
	        race-ffi/package/$$file.in > "$$scratch/$$file"; \
	done; \
	install -Dm644 -t "$(installed_lib)/pkgconfig" "$$scratch/race.pc"; \
	install -Dm644 -t "$(installed_lib)/cmake/race" "$$scratch"/*.cmake

install-command:
	install -Dm755 -t "$(DESTDIR)$(BINDIR)" "$(BUILD_DIR)/race"
	$(in_scratch); \
	"$(BUILD_DIR)/race" generate "$$scratch"; \
	install -Dm644 -t "$(DESTDIR)$(DATADIR)/man/man1" "$$scratch"/man1/*; \
	install -Dm644 "$$scratch/completions/race.bash" "$(DESTDIR)$(DATADIR)/bash-completion/completions/race"; \
	install -Dm644 -t "$(DESTDIR)$(DATADIR)/zsh/site-functions" "$$scratch/completions/_race"; \
	install -Dm644 -t "$(DESTDIR)$(DATADIR)/fish/vendor_completions.d" "$$scratch/completions/race.fish"

# nodelete: ACE unloads a service after its fini(), but the exit hook of the preloaded route stays.
install-ace:
ifeq ($(strip $(ACE_LIBS)),)
	@echo "librace_ace.so is left out: pkg-config finds no ACE, and ACE_LIBS is not set."
else
	$(in_scratch); \
	$(CXX) $(CXXFLAGS) -shared -fPIC -pthread -Iinclude $(ACE_CFLAGS) race-ffi/ace/service.cpp \
	    -o "$$scratch/librace_ace.so" $(LDFLAGS) -L"$(BUILD_DIR)" -lrace $(ACE_LIBS) \
	    -Wl,-z,defs,-z,nodelete,-rpath,'$$ORIGIN',--version-script=race-ffi/ace/exports.map; \
	install -Dm755 -t "$(installed_lib)" "$$scratch/librace_ace.so"
endif
