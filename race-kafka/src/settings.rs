//! librdkafka's settings: our defaults, those that the guarantees rest on, and the user's, which may be secret.

use std::collections::BTreeMap;
use std::path::Path;

use racelog::{Error, ErrorKind, Result};
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;

const BROKERS: &str = "metadata.broker.list";

const DEFAULTS: &[(&str, &str)] = &[
    ("client.id", "race-ship"),
    ("log.thread.name", "false"),
    // Headers repeat from record to record, and compression is what makes them cheap.
    ("compression.codec", "lz4"),
    // Fuller batches for little delay: an entry has already waited to become durable.
    ("queue.buffering.max.ms", "25"),
];

/// At least once and in order hold only with these.
const FIXED: &[(&str, &str)] = &[
    ("request.required.acks", "all"),
    ("enable.idempotence", "true"),
    // Otherwise the producer goes on after a batch that failed, and later values of a key overtake it.
    ("enable.gapless.guarantee", "true"),
    // A record waits as long as it takes. Giving up is the shipper's decision.
    ("message.timeout.ms", "0"),
    ("delivery.report.only.error", "false"),
];

/// Settings that would do nothing or harm, with the reason.
const UNUSED: &[(&str, &str)] = &[
    ("partitioner", "the shipper chooses partitions itself, to keep the order"),
    ("transactional.id", "the shipper uses no transactions"),
];

/// librdkafka applies settings in no fixed order, so two names of one setting must not both reach it.
const ALIASES: &[(&str, &str)] = &[
    ("acks", "request.required.acks"),
    ("bootstrap.servers", BROKERS),
    ("compression.type", "compression.codec"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("linger.ms", "queue.buffering.max.ms"),
    ("max.in.flight", "max.in.flight.requests.per.connection"),
    ("retries", "message.send.max.retries"),
    ("sasl.mechanism", "sasl.mechanisms"),
];

/// The value of a setting whose name holds one of these is never shown.
const SECRET_WORDS: &[&str] = &["password", "passphrase", "secret", "key.pem", ".config"];

/// The user's settings for librdkafka. A later one replaces an earlier one.
///
/// It has no `Debug`, and its errors never quote a secret or a line that might hold one.
#[derive(Clone, Default)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    /// Takes one setting, written `name=value`.
    pub fn set_pair(&mut self, pair: &str) -> Result<()> {
        self.try_set(pair).map_err(invalid)
    }

    /// Takes the settings of a file: one `name=value` a line. Blank lines and lines that begin with `#` are left out.
    pub fn read_file(&mut self, path: &Path) -> Result<()> {
        let text = std::fs::read_to_string(path).map_err(|error| Error::io("read", path, error))?;
        for (index, line) in text.trim_start_matches('\u{feff}').lines().map(str::trim).enumerate()
        {
            if !line.is_empty() && !line.starts_with('#') {
                self.try_set(line).map_err(|why| {
                    invalid(format!("{}, line {}: {why}", path.display(), index + 1))
                })?;
            }
        }
        Ok(())
    }

    fn try_set(&mut self, pair: &str) -> Result<(), String> {
        let is_name = |name: &str| {
            name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'_'))
        };
        let (given, value) = pair
            .split_once('=')
            .map(|(name, value)| (name.trim(), value.trim()))
            .filter(|(name, _)| is_name(name))
            .ok_or("a Kafka setting is written name=value, as in security.protocol=ssl")?;

        let name = find(ALIASES, given).unwrap_or(given);
        if let Some(why) = find(UNUSED, name) {
            return Err(format!("{given} cannot be set: {why}"));
        }
        // librdkafka takes this prefix too, which would be a way round the tables above.
        if let Some(plain) = name.strip_prefix("topic.").filter(|plain| is_ours(plain)) {
            return Err(format!("write {given} as {plain}"));
        }
        if let Some(fixed) = find(FIXED, name) {
            let is_same = value == fixed || (fixed, value) == ("all", "-1");
            let why = format!("{given} stays {fixed}, or entries could be lost or change order");
            return if is_same { Ok(()) } else { Err(why) };
        }
        match ClientConfig::new().set(name, value).create_native_config() {
            Ok(_) => {
                self.0.insert(name.to_owned(), value.to_owned());
                Ok(())
            }
            // The error's own Display would add the value.
            Err(KafkaError::ClientConfig(_, why, ..)) if is_secret(name) => Err(hide(&why, value)),
            Err(KafkaError::ClientConfig(_, why, ..)) => Err(why),
            Err(_) => Err(format!("the value of {given} holds a zero byte")),
        }
    }

    /// All that librdkafka is told. `brokers` replaces any list among the settings.
    pub(crate) fn client_config(&self, brokers: &str) -> ClientConfig {
        let own = self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let fixed = FIXED.iter().copied().chain([(BROKERS, brokers)]);
        let all = DEFAULTS.iter().copied().chain(own).chain(fixed);
        all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    /// `text`, which comes from librdkafka or a broker, without the secrets among these settings.
    pub(crate) fn redact(&self, text: &str) -> String {
        let secrets = self.0.iter().filter(|(name, _)| is_secret(name));
        secrets.fold(text.to_owned(), |text, (_, secret)| hide(&text, secret))
    }
}

fn find(table: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    table.iter().find(|(key, _)| *key == name).map(|(_, value)| *value)
}

fn is_ours(name: &str) -> bool {
    [DEFAULTS, FIXED, UNUSED, ALIASES].iter().any(|table| find(table, name).is_some())
}

fn is_secret(name: &str) -> bool {
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

fn hide(text: &str, secret: &str) -> String {
    if secret.is_empty() { text.to_owned() } else { text.replace(secret, "[hidden]") }
}

pub(crate) fn invalid(why: String) -> Error {
    Error::new(ErrorKind::InvalidOption, why)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(pair: &str) -> String {
        let error = Settings::default().set_pair(pair).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidOption);
        error.to_string()
    }

    fn from_file(text: &str) -> Result<Settings> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let mut settings = Settings::default();
        settings.read_file(file.path()).map(|()| settings)
    }

    #[test]
    fn the_guarantees_cannot_be_switched_off_under_any_name() {
        for name in [
            "acks",
            "request.required.acks",
            "topic.acks",
            "delivery.timeout.ms",
            "topic.message.timeout.ms",
        ] {
            assert!(refusal(&format!("{name}=1")).contains(name));
        }
        assert!(refusal("enable.idempotence=false").contains("stays true"));
        Settings::default().set_pair("acks=-1").unwrap();
    }

    #[test]
    fn an_unknown_name_or_a_bad_value_is_named() {
        assert!(refusal("lingering.ms=5").contains("lingering.ms"));
        assert!(refusal("security.protocol=tls").contains("tls"));
    }

    #[test]
    fn a_mistake_does_not_show_the_secret() {
        for pair in [
            "sasl.pasword=swordfish",
            "sasl.password swordfish",
            "sasl.password:swordfish==",
            "sasl.password=swordfish\0",
            "sasl.jaas.config=Module required password=\"swordfish\";",
        ] {
            assert!(!refusal(pair).contains("swordfish"), "{pair}");
        }
        let mut settings = Settings::default();
        settings.set_pair("ssl.key.password=swordfish").unwrap();
        assert_eq!(settings.redact("swordfish is wrong"), "[hidden] is wrong");
    }

    #[test]
    fn a_file_may_have_a_bom_crlf_comments_and_spaces() {
        let text = "\u{feff}# ours\r\n\r\n compression.type = zstd \r\nsasl.password=a=#b\r\nbootstrap.servers=old:1\r\n";
        let config = from_file(text).unwrap().client_config("new:2");
        assert_eq!(config.get("compression.codec"), Some("zstd"));
        assert_eq!(config.get("sasl.password"), Some("a=#b"));
        assert_eq!((config.get(BROKERS), config.get("bootstrap.servers")), (Some("new:2"), None));
    }

    #[test]
    fn a_bad_line_is_named_by_its_number() {
        let error = from_file("linger.ms=5\n\nswordfish\n").err().unwrap().to_string();
        assert!(error.contains("line 3") && !error.contains("swordfish"), "{error}");
    }
}
