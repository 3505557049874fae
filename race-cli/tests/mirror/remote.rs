//! Ends on other machines: through a real sshd, and through a mock that shows what it is given.

use std::{fs, path::Path};

use race_tests::eventually;

use crate::site::{RACE, SMALL_PARTS, Site, assert_says, finish, names};
use crate::sshd::{HOST, Sshd};

/// Notes its arguments and its pid, and runs the last argument as sshd would, unless the host is down.
const MOCK: &str = r#"
[ -e down ] && exit 255
printf '%s\n' "$@" >arguments
echo $$ >pid
shift $(($# - 1))
exec sh -c "exec $1"
"#;

#[test]
fn either_end_or_both_can_be_on_another_machine() {
    let site = Site::new();
    let sshd = Sshd::start(&site.path("ssh"), Path::new(RACE).parent().unwrap());
    let run = |status, arguments: &str| {
        let remote = format!("{HOST}:{}", site.path("").display());
        let mut command = site.command(&arguments.replace("far/", &remote));
        finish(status, command.args(["--rsh", &sshd.rsh()]))
    };
    site.record("log", SMALL_PARTS, 0..300);
    assert_says(&run(0, "mirror log far/pushed --cursor standby -o pack=on"), "mirrored");
    assert_says(&run(0, "mirror far/pushed pulled"), "mirrored");
    assert_says(&run(0, "mirror far/pulled far/relayed --cursor standby"), "mirrored");
    for name in ["pushed", "pulled", "relayed"] {
        site.assert_same("log", name);
    }
    assert_eq!(site.cursor("pulled", "standby"), Some(site.log("log").end()));

    site.record("pushed", "", 300..301);
    assert_says(&run(1, "mirror log far/pushed --follow"), "and its source part at");
    assert_says(&run(1, "mirror far/log far/pushed --follow"), "and its source part at");
    assert_says(&run(0, "mirror log far/pushed --set-aside"), "pushed/fork-");
    assert_says(&run(1, "mirror far/nothing copy"), "holds no RACE log");
    assert_says(&run(1, "mirror log far/copy --remote-race absent"), "give --remote-race");
}

#[test]
fn odd_hosts_and_paths_stay_text() {
    let site = Site::new();
    site.script("rsh", MOCK);
    site.record("log", "", 0..10);
    let mut expected = ["arguments", "log", "pid", "rsh"].map(String::from).to_vec();
    for (host, dir) in [
        ("two words", "two  words"),
        ("it's\"", "it's \"quoted\" \\'"),
        ("$(touch host)", "$(touch x);`touch y` * $HOME\n&"),
        ("-oProxyCommand=touch z", "--set-aside"),
    ] {
        let (place, back) = (format!("{host}:{dir}"), format!("-back {}", expected.len()));
        for [from, to] in [["log", &place], [&place, &back]] {
            let mut command = site.command("mirror --remote-race");
            finish(0, command.args([RACE, "--rsh", Site::RSH, "--", from, to]));
            let given = fs::read_to_string(site.path("arguments")).unwrap();
            let guard = if host.starts_with('-') { "--\n" } else { "" };
            assert!(given.starts_with(&format!("{guard}{host}\n'")), "{given}");
        }
        site.assert_same("log", &back);
        expected.extend([dir.into(), back]);
    }
    expected.sort();
    assert_eq!(names(&site.path(".")), expected);
}

#[test]
fn a_follower_tries_again_if_its_first_ssh_hangs_after_the_link_has_ended() {
    const HANG_ONCE: &str = "[ $1 = slow ] && [ ! -e hung ] && : >hung && exec sleep 60 <&- >&-";
    for ends in ["log slow:copy", "slow:log mock:copy"] {
        let site = Site::new();
        site.script("rsh", &format!("{HANG_ONCE}{MOCK}"));
        site.record("log", "", 0..10);
        let rsh = Site::RSH;
        let _mirror =
            site.start(&format!("mirror {ends} --follow --rsh {rsh} --remote-race {RACE}"));
        site.await_end("copy", site.log("log").end());
        assert!(site.path("hung").exists());
    }
}

#[test]
fn a_follower_gives_up_if_its_first_ssh_dies_of_a_signal() {
    let site = Site::new();
    site.script("rsh", "kill -KILL $$");
    site.record("log", "", 0..10);
    site.run(1, &format!("mirror log mock:copy --follow --rsh {}", Site::RSH));
}

#[test]
fn a_follower_waits_for_its_host_and_reconnects_but_sets_aside_only_at_first() {
    let site = Site::new();
    site.script("rsh", MOCK);
    site.script("down", "");
    site.record("log", "", 0..10);
    let mut command = site.command("mirror log mock:copy --follow --set-aside --remote-race");
    command.args([RACE, "--rsh", Site::RSH]).stderr(fs::File::create(site.path("said")).unwrap());
    let mut mirror = crate::site::Background(command.spawn().unwrap());
    let said = || fs::read_to_string(site.path("said")).unwrap();
    eventually("it has found the host down", || said().contains("trying again"));

    for steps in [10..20, 20..30] {
        fs::remove_file(site.path("down")).unwrap();
        site.record("log", "", steps);
        site.await_end("copy", site.log("log").end());
        site.script("down", "");
        crate::kills::kill_remote_end(&site.path("pid"), "copy");
        eventually("the remote end has gone", || site.log("copy").writer().is_none());
    }
    site.record("copy", "", 30..40);
    fs::remove_file(site.path("down")).unwrap();
    assert_eq!(mirror.0.wait().unwrap().code(), Some(1));
    assert_says(&said(), "and its source part at");
    assert_eq!(site.audit("copy").1, 40);
}
