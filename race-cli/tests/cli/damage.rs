//! Damage gives status 3, and all that is readable.

use crate::harness::Scratch;

fn damaged() -> Scratch {
    let scratch = Scratch::new();
    scratch.feed("write log --key-field k", "{\"k\":1}\n{\"k\":2,\"victim\":0}\n{\"k\":3}\n").ok();
    assert!(scratch.run("verify log").ok().starts_with("sound: 3 entries"));
    scratch.damage(b"victim");
    scratch
}

#[test]
fn cat_and_state_print_the_rest_and_report_the_gap() {
    let scratch = damaged();
    for command in ["cat", "state"] {
        let ran = scratch.run(&format!("{command} log --format raw")).says(3, "damage");
        assert_eq!(ran.output(), "{\"k\":1}\n{\"k\":3}\n");
    }
}

#[test]
fn verify_and_info_say_that_the_log_is_damaged() {
    let scratch = damaged();
    assert!(
        scratch.run("verify log").says(3, "").output().starts_with("damage in race_000001.log")
    );
    assert!(scratch.run("info log").says(3, "").output().contains("the log is damaged"));
}

#[test]
fn an_exported_log_keeps_the_gap() {
    let scratch = damaged();
    scratch.run("export log copy").says(3, "damage");
    assert_eq!(
        scratch.run("cat copy --format raw").says(3, "damage").output(),
        "{\"k\":1}\n{\"k\":3}\n"
    );
}
