//! No output of the command reorders or commands a terminal.

use racelog::Type;
use racelog::schema::{Declaration, Encoding};

use crate::harness::Scratch;

const NAME: &str = "gnp\u{202e}exe";

#[test]
fn marks_that_reorder_text_are_escaped_in_every_output() {
    let scratch = Scratch::new();
    let logger = scratch.logger();
    logger.declare(Type(1), &Declaration::new(NAME, Encoding::Text).unwrap()).unwrap();
    logger.put(Type(1), NAME.as_bytes(), NAME.as_bytes()).unwrap();
    logger.close().unwrap();
    scratch.run(&format!("export log window --key {NAME}")).ok();

    assert_eq!(scratch.run("info log --json").json()["types"][0]["name"], NAME);
    for command in [
        "info window --json",
        "info window",
        "state window",
        "cat log --format jsonl",
        "cat log --type unknown",
        &format!("cat {NAME}"),
        &format!("cat log {NAME}"),
        &format!("cat log --{NAME}"),
        &format!("cat log --from {NAME}"),
    ] {
        let ran = scratch.run(command).0;
        let all = String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap();
        assert!(all.contains("202e") && !all.contains('\u{202e}'), "{command}: {all}");
    }
}
