//! One idempotent producer, and what it reports back. Nothing here waits for long.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use racelog::Result;
use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::types::RDKafkaErrorCode as Code;

use crate::{Shipment, settings::invalid, window::Serial};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) type Outgoing<'a> = BaseRecord<'a, [u8], [u8], Serial>;

/// What librdkafka has said since the last poll.
#[derive(Default)]
pub(crate) struct Reports {
    pub acknowledged: Vec<Serial>,
    pub failed: Vec<(Serial, Code)>,
    /// Its latest complaint about a connection.
    pub trouble: Option<String>,
    /// Its log, if the setting `debug` asks for it.
    pub log: Vec<String>,
}

pub(crate) struct Connection(BaseProducer<ReportCollector>);

impl Connection {
    /// Connects in the background. `batch_records` limits the records in a batch further than the settings do.
    pub fn open(shipment: &Shipment, batch_records: Option<usize>) -> Result<Self> {
        let mut config = shipment.settings.client_config(&shipment.brokers);
        if let Some(records) = batch_records {
            config.set("batch.num.messages", records.to_string());
        }
        let verbose = config.get("debug").is_some();
        config.set_log_level(if verbose { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Info });
        let collector = ReportCollector { verbose, reports: Mutex::default() };
        config.create_with_context(collector).map(Self).map_err(|error| {
            let why = shipment.settings.redact(&error.to_string());
            invalid(format!("cannot use these Kafka settings: {why}"))
        })
    }

    /// Asks the brokers, which create the topic if they are set up to.
    pub fn count_partitions(&self, topic: &str) -> Result<usize, Code> {
        let metadata = self.0.client().fetch_metadata(Some(topic), LOOKUP_TIMEOUT);
        let metadata = metadata.map_err(|error| code(&error))?;
        match metadata.topics().first().map(|topic| (topic.error(), topic.partitions().len())) {
            Some((Some(error), _)) => Err(error.into()),
            Some((None, partitions @ 1..)) => Ok(partitions),
            _ => Err(Code::UnknownTopicOrPartition),
        }
    }

    /// Queues a copy of the record, or hands the record back.
    pub fn send<'a>(&self, record: Outgoing<'a>) -> Result<(), (Code, Outgoing<'a>)> {
        self.0.send(record).map_err(|(error, record)| (code(&error), record))
    }

    pub fn poll(&self) -> Reports {
        // A poll serves one event, and does not say whether there was one. The count of things queued does.
        loop {
            let queued = self.0.in_flight_count();
            self.0.poll(Duration::ZERO);
            if self.0.in_flight_count() == queued {
                return std::mem::take(&mut self.0.context().reports());
            }
        }
    }

    /// Whether every record sent has been reported, one way or the other.
    pub fn is_settled(&self) -> bool {
        self.0.in_flight_count() == 0
    }
}

fn code(error: &KafkaError) -> Code {
    error.rdkafka_error_code().unwrap_or(Code::Fail)
}

struct ReportCollector {
    verbose: bool,
    reports: Mutex<Reports>,
}

impl ReportCollector {
    fn reports(&self) -> MutexGuard<'_, Reports> {
        self.reports.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ClientContext for ReportCollector {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        // A broker that hangs up, as on plain text at a TLS port, is only logged and raises no error.
        if facility == "FAIL" {
            let at_first_word = message.contains("APIVERSION_QUERY");
            let hint =
                if at_first_word { "; this port may need another security.protocol" } else { "" };
            self.reports().trouble = Some(format!("{message}{hint}"));
        }
        if self.verbose {
            self.reports().log.push(format!("librdkafka: {facility}: {message}"));
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        // "All brokers are down" follows each failure, and would hide the one that names the cause.
        if code(&error) != Code::AllBrokersDown {
            self.reports().trouble = Some(reason.to_owned());
        }
    }
}

impl ProducerContext for ReportCollector {
    type DeliveryOpaque = Serial;

    fn delivery(&self, result: &DeliveryResult<'_>, serial: Serial) {
        match result {
            Ok(_) => self.reports().acknowledged.push(serial),
            Err((error, _)) => self.reports().failed.push((serial, code(error))),
        }
    }
}
