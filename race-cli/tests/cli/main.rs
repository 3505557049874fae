//! Runs the `race` command as a user does.

mod captures;
mod compressed;
mod damage;
mod export;
mod follow;
mod harness;
mod jsonl;
mod lines;
mod merge;
mod pipes;
mod queries;
mod signals;
mod text;
mod times;
mod usage;
