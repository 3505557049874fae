//! Runs the `race` command as a user does.

mod batches;
mod captures;
mod compressed;
mod consumers;
mod crashes;
mod damage;
mod export;
mod follow;
mod harness;
mod jsonl;
mod lines;
mod merge;
mod patterns;
mod pipes;
mod queries;
mod records;
mod retention;
mod search;
mod search_model;
mod signals;
mod statements;
mod terminal;
mod text;
mod times;
mod usage;
mod windows;
