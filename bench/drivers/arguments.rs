//! The `name=value` arguments of a driver that is written in Rust.

use anyhow::{Context, Result};

pub fn argument(name: &str) -> Result<String> {
    std::env::args()
        .find_map(|argument| Some(argument.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        .with_context(|| format!("the argument {name}= is missing"))
}
