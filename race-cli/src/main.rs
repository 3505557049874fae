//! The `race` command: a thin layer on `racelog`, with a module for each subcommand.

mod capture;
mod cat;
mod chart;
mod cursors;
mod export;
mod files;
mod generate;
mod info;
mod interrupt;
mod level;
mod mirror;
mod pack;
mod print;
mod receipts;
mod relay;
mod report;
mod select;
mod ship;
mod state;
mod status;
mod time;
mod verify;
mod write;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  journalctl -f | race write logs
  race cat logs --since -15m
  race cat shop bank --level error --where 'price>100' -n 20
  race state logs --at '2026-03-01 14:00'
  race mirror logs vault:logs --follow
  race export logs logs.parquet

Exit status:
  0  done
  1  failed
  2  wrong usage
  3  damage was found, or retention overtook the cursor, and all that is readable was printed;
     or race status found a problem";

/// Record, read, check and export the logs of the RACE flight recorder
#[derive(Parser)]
#[command(name = "race", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Write(write::Write),
    Cat(cat::Cat),
    State(state::StateCommand),
    Info(info::Info),
    Status(status::StatusCommand),
    Level(level::LevelCommand),
    Cursors(cursors::CursorsCommand),
    Verify(verify::Verify),
    Pack(pack::Pack),
    Export(export::Export),
    Mirror(mirror::MirrorCommand),
    #[command(hide = true)]
    MirrorEnd(mirror::MirrorEnd),
    Ship(ship::Ship),
    #[command(hide = true)]
    Generate(generate::Generate),
}

fn main() -> ExitCode {
    report::exit_code(match report::parse_arguments::<Cli>().command {
        Command::Write(command) => command.run(),
        Command::Cat(command) => command.run(),
        Command::State(command) => command.run(),
        Command::Info(command) => command.run(),
        Command::Status(command) => command.run(),
        Command::Level(command) => command.run(),
        Command::Cursors(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Pack(command) => command.run(),
        Command::Export(command) => command.run(),
        Command::Mirror(command) => command.run(),
        Command::MirrorEnd(command) => command.run(),
        Command::Ship(command) => command.run(),
        Command::Generate(command) => command.run(),
    })
}
