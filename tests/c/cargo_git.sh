#!/usr/bin/env bash
# The command installs from a git URL, and a crate outside the workspace can depend on the libraries.
# It builds in CARGO_TARGET_DIR, with the workspace's profile, so as to reuse the dependencies there.

here=$(realpath "$(dirname "$0")")
# shellcheck source=tests/c/check.sh
source "$here/check.sh"
root=$(realpath "$here/../..")
repository=${CARGO_TARGET_DIR:?}/source.git
work=$(mktemp -d)
trap 'rm -rf "$work" "$repository"' EXIT

# run_crate_on LIBRARY, with its main.rs on standard input.
run_crate_on() {
    mkdir src
    cat >src/main.rs
    cp "$root/Cargo.lock" .
    cat >Cargo.toml <<END
[package]
name = "outside"
edition = "2024"

[dependencies]
$1 = { git = "file://$repository" }

$(sed -n '/^\[profile\.dev\]/,/^\[profile\.release\]/p' "$root/Cargo.toml")
END
    cargo run --quiet
}

the_command_installs() {
    # Cargo takes a git checkout for unchanged, and would reuse whatever RACE it built here before.
    # A wrapper's path is part of the name of what it builds, so this gives each commit its own.
    local wrapper
    wrapper=$repository/$(git -C "$repository" rev-parse HEAD)/env
    install -D /usr/bin/env "$wrapper"
    RUSTC_WORKSPACE_WRAPPER=$wrapper cargo install --debug --locked --root "$work" --git "file://$repository" race-cli \
        --config profile.dev.package.race-cli.opt-level=0 --config profile.dev.package.racelog.opt-level=0
    echo hello | "$work/bin/race" write "$work/log"
    same "$("$work/bin/race" cat "$work/log" --format raw)" hello
}

a_crate_writes_with_racelog() {
    LOG=$work/log run_crate_on racelog <<'END'
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let logger = racelog::Logger::open(std::env::var("LOG")?)?;
    logger.append(racelog::Type(1), b"world")?;
    Ok(logger.close()?)
}
END
    same "$("$work/bin/race" cat "$work/log" --format raw)" $'hello\nworld'
}

a_crate_reads_with_race_logfile_alone() {
    LOG=$work/log run_crate_on race-logfile >printed <<'END'
use race_logfile::{Directory, RawItem, Survey};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dir = Directory::on_disk(std::env::var("LOG")?.as_ref())?;
    let mut reader = Survey::open(dir)?.reader();
    while let Some(RawItem::Entry(_, entry)) = reader.next()? {
        if !entry.header.kind.is_own() {
            println!("{}", entry.payload.escape_ascii());
        }
    }
    Ok(())
}
END
    same "$(cat printed)" $'hello\nworld'
}

publish "$root" "$repository"
cd "$work"
run the_command_installs
run a_crate_writes_with_racelog
run a_crate_reads_with_race_logfile_alone
