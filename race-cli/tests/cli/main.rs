//! Runs the `race` command as a user does.

mod captures;
mod damage;
mod export;
mod follow;
mod harness;
mod jsonl;
mod lines;
mod queries;
mod signals;
mod text;
mod times;
mod usage;
