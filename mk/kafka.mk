# race ship, against a real Apache Kafka on loopback.
TESTS += test-kafka
PACKAGES += default-jre-headless libssl-dev maven openssl pkg-config time zlib1g-dev

KAFKA_JARS := $(TARGET_DIR)/kafka/jars
WITH_KAFKA := tests/kafka/broker.sh with $(KAFKA_JARS)
# The packages of `cargo test --workspace` and clippy, so that all three share one build of librdkafka.
KAFKA_TESTS := --workspace --all-features --locked --test broker

.PHONY: test-kafka bench-kafka

$(KAFKA_JARS)/fetched: tests/kafka/pom.xml | deps
	tests/kafka/broker.sh fetch $(KAFKA_JARS)
	touch $@

# The tests get a copy of race, since any plain build meanwhile would replace it with one that lacks Kafka.
test-kafka: deps $(KAFKA_JARS)/fetched
	$(CARGO) build $(KAFKA_TESTS) --bin race
	install $(TARGET_DIR)/debug/race $(TARGET_DIR)/kafka/race
	RACE=$(TARGET_DIR)/kafka/race $(WITH_KAFKA) $(CARGO) test $(KAFKA_TESTS)

bench-kafka: deps $(KAFKA_JARS)/fetched
	$(CARGO) build --release --locked -p race-cli --features kafka
	$(WITH_KAFKA) tests/kafka/bench.sh $(TARGET_DIR)/release/race
