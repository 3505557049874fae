//! What a command tells its user besides its output: messages, progress and the exit status.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use racelog::text::escape::Harmless;

/// How a command ended that has no error left to report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// The log is damaged, or lacks what a cursor had not read, and the command did all that it could.
    Damaged,
    /// It has said what went wrong.
    Failed,
}

impl Outcome {
    pub fn damaged_if(damaged: bool) -> Self {
        if damaged { Self::Damaged } else { Self::Done }
    }
}

/// Wrong usage that the parser of the command line cannot see.
#[derive(Debug)]
pub struct Usage(pub String);

impl Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

/// An error never gives 3, even if its cause is damage: that would say that all that is readable was delivered.
pub fn exit_code(result: anyhow::Result<Outcome>) -> ExitCode {
    ExitCode::from(match result {
        Ok(Outcome::Done) => 0,
        Ok(Outcome::Damaged) => 3,
        Ok(Outcome::Failed) => 1,
        Err(error) if is_closed_pipe(&error) => 0,
        Err(error) => {
            warn(format_args!("{error:#}"));
            match error.downcast_ref::<racelog::Error>().map(racelog::Error::kind) {
                Some(racelog::ErrorKind::InvalidOption) => 2,
                _ if error.is::<Usage>() => 2,
                _ => 1,
            }
        }
    })
}

/// Like [`Parser::parse`], whose messages would quote a wrong argument as it is, even one that a wildcard gave.
pub fn parse_arguments<P: Parser>() -> P {
    P::try_parse().unwrap_or_else(|error| {
        let escaped = std::env::args_os().map(|argument| Harmless(argument.display()).to_string());
        if let Err(error) = P::try_parse_from(escaped) {
            error.exit();
        }
        warn(error.to_string().trim_end());
        std::process::exit(2)
    })
}

/// The reader of our output has seen enough, as `head` does.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|io| io.kind() == io::ErrorKind::BrokenPipe)
}

/// Prints one line on standard error. Messages quote paths and input, so control characters are escaped.
pub fn warn(message: impl Display) {
    let line = format!("race: {}\n", Harmless(message));
    // If standard error fails, there is nowhere left to say so.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// A bar over a number of bytes. It is drawn only if standard error is a terminal, and wiped when dropped.
pub fn progress_bar(action: &'static str) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{prefix} {wide_bar} {bytes}/{total_bytes}, {eta} left")
            .expect("the template is valid");
    ProgressBar::no_length()
        .with_style(style)
        .with_prefix(action)
        .with_finish(ProgressFinish::AndClear)
}

/// The callback that moves a bar, for the calls of `racelog` that read a whole log.
pub fn progress(action: &'static str) -> impl FnMut(u64, u64) {
    let bar = progress_bar(action);
    move |done_bytes, total_bytes| {
        bar.set_length(total_bytes);
        bar.set_position(done_bytes);
    }
}

/// "1 entry", "2 entries".
pub fn count(number: u64, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

#[cfg(test)]
mod tests {
    use racelog::{Error, ErrorKind};

    use super::*;

    #[test]
    fn damage_gives_3_only_if_the_command_did_its_work() {
        let error = Error::new(ErrorKind::Damaged, "the cursor belongs to another log");
        assert_eq!(exit_code(Err(error.into())), ExitCode::from(1));
        assert_eq!(exit_code(Ok(Outcome::Damaged)), ExitCode::from(3));
    }
}
