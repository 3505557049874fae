# RACE in containers, under other users and beside operators' tools. Mounting needs root.
TESTS += test-deploy test-overlay
PACKAGES += btrfs-progs e2fsprogs logrotate squashfs-tools util-linux

AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)
ON_OVERLAY = $(AS_ROOT) unshare --mount $(CURDIR)/tests/deploy/on_overlay.sh

.PHONY: test-deploy test-overlay

test-deploy: deps build
	$(AS_ROOT) tests/deploy/run.sh "$(BUILD_DIR)"

# The kill suite once more, on the file system that is the root of most containers.
test-overlay: deps
	$(CARGO) --config 'target."cfg(unix)".runner = "$(strip $(ON_OVERLAY)) '"$${RACE_KILLS:-100}"'"' \
	    test --workspace --locked --test crash kill::
