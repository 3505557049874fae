# Runs and checks the programs of examples/.

TESTS += test-examples
PACKAGES += bsdutils libace-dev pkg-config

EXAMPLES_DIR = $(TARGET_DIR)/debug/examples

.PHONY: test-examples

# --workspace, so that it finds what `cargo test --workspace` has built.
test-examples: deps build
	$(CARGO) build --workspace --examples --locked
	$(CXX) -Wall -Wextra -Werror -pthread -Iinclude examples/event_channel.cpp -o "$(EXAMPLES_DIR)/event_channel" \
	    "$(BUILD_DIR)/librace.a" $$(pkg-config --cflags --libs ACE)
	PATH="$(BUILD_DIR):$(EXAMPLES_DIR):$$PATH" examples/check.sh
