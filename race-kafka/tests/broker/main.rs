//! `race ship` against a real Apache Kafka. `make test-kafka` starts the broker and runs these.

mod expiry;
mod failover;
mod kafka;
mod outages;
mod race;
mod records;
mod refusals;
mod security;
