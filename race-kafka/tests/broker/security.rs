//! TLS and SASL, against listeners that demand them.

use crate::kafka::Kafka;
use crate::race::{Recorder, record_mixture};

fn recorder(kafka: &Kafka, topic: &'static str, listener: &str) -> Recorder {
    let recorder = Recorder { brokers: kafka.fact(listener), ..Recorder::new(kafka, topic) };
    record_mixture(&recorder.logger(&[]), 0..100);
    recorder
}

/// Writes a file of settings, and returns its path.
fn sasl_file(kafka: &Kafka, recorder: &Recorder, mechanism: &str, password: &str) -> String {
    let path = recorder.scratch.path().join("kafka.conf");
    let settings = format!(
        "security.protocol=sasl_ssl\nssl.ca.location={}\nsasl.mechanism={mechanism}\n\
         sasl.username=shipper\nsasl.password={password}\n",
        kafka.path("ca.pem"),
    );
    std::fs::write(&path, settings).unwrap();
    path.display().to_string()
}

#[test]
fn it_ships_over_tls_with_a_client_certificate_and_only_to_a_broker_it_trusts() {
    let kafka = Kafka::take();
    let recorder = recorder(&kafka, "tls", "tls");
    let [ca, certificate, key] =
        [("ca", "ca.pem"), ("certificate", "client.pem"), ("key", "client.key")]
            .map(|(setting, file)| format!("-Xssl.{setting}.location={}", kafka.path(file)));

    let said = recorder.ship(1, &["--timeout", "2s"]);
    assert!(said.contains("security.protocol"), "{said}");
    let said =
        recorder.ship(1, &["-Xsecurity.protocol=ssl", &certificate, &key, "--timeout", "2s"]);
    assert!(said.contains("certificate verify failed"), "{said}");
    recorder.ship(0, &["-Xsecurity.protocol=ssl", &certificate, &key, &ca]);
    recorder.assert_shipped(&kafka);
}

#[test]
fn it_ships_with_sasl_settings_from_a_file_and_hides_the_password_even_when_debugging() {
    let kafka = Kafka::take();
    let password = kafka.fact("password");
    for mechanism in ["PLAIN", "SCRAM-SHA-512"] {
        let recorder = recorder(&kafka, mechanism, "sasl");
        let file = sasl_file(&kafka, &recorder, mechanism, &password);
        let said = recorder.ship(0, &["--config", &file, "-X", "debug=all"]);
        assert!(said.contains("sasl.password") && !said.contains(&password), "{said}");
        recorder.assert_shipped(&kafka);
    }
}

#[test]
fn a_wrong_password_is_named_as_the_cause_and_not_shown() {
    let kafka = Kafka::take();
    let recorder = recorder(&kafka, "locked-out", "sasl");
    let file = sasl_file(&kafka, &recorder, "PLAIN", &kafka.fact("password"));
    let said =
        recorder.ship(1, &["--config", &file, "-X", "sasl.password=swordfish", "--timeout", "4s"]);
    assert!(said.contains("Authentication failed") && !said.contains("swordfish"), "{said}");
}
