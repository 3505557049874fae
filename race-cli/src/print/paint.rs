//! Colour. It is added to text that has been escaped, so no log can bring its own.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use clap::{Args, ColorChoice};
use racelog::schema::Level;
use racelog::search::rank;
use regex::bytes::Regex;

pub const FAINT: Style = Style::new().dimmed();
const SOURCES: [AnsiColor; 4] =
    [AnsiColor::Cyan, AnsiColor::Magenta, AnsiColor::Green, AnsiColor::Blue];

#[derive(Args)]
pub struct ColorArg {
    /// When to use colour; auto is on a terminal, and heeds NO_COLOR, CLICOLOR and CLICOLOR_FORCE
    #[arg(long, alias = "colour", value_name = "WHEN", default_value_t)]
    color: ColorChoice,
}

impl ColorArg {
    pub fn is_on(&self) -> bool {
        match self.color {
            ColorChoice::Auto => {
                anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
            }
            choice => choice == ColorChoice::Always,
        }
    }
}

pub fn style_of(level: Level) -> Style {
    match Level(rank(level)) {
        Level::TRACE | Level::DEBUG => FAINT,
        Level::INFO | Level::NOTICE => Style::new(),
        Level::WARNING => AnsiColor::Yellow.on_default(),
        _ => AnsiColor::Red.on_default(),
    }
}

pub fn style_of_source(number: usize) -> Style {
    SOURCES[number % SOURCES.len()].on_default()
}

pub fn paint(out: &mut impl Write, style: Style, text: &[u8]) -> io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    write!(out, "{style}")?;
    out.write_all(text)?;
    write!(out, "{style:#}")
}

/// Paints payloads by their level, and marks what `--grep` has found.
pub struct Painter {
    grep: Option<Regex>,
}

impl Painter {
    pub fn new(grep: Option<&str>) -> Self {
        Self { grep: grep.and_then(|pattern| Regex::new(pattern).ok()) }
    }

    pub fn paint(&self, out: &mut impl Write, text: &[u8], level: Option<Level>) -> io::Result<()> {
        let (style, mut done) = (level.map_or(Style::new(), style_of), 0);
        for found in
            self.grep.iter().flat_map(|grep| grep.find_iter(text)).filter(|it| !it.is_empty())
        {
            paint(out, style, &text[done..found.start()])?;
            paint(out, style.invert(), found.as_bytes())?;
            done = found.end();
        }
        paint(out, style, &text[done..])
    }
}
