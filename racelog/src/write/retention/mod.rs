//! Retention: parts expire, and the base stands in for them.
//!
//! | File | Its job |
//! |---|---|
//! | `limits` | the options, and the sizes that follow from them |
//! | `thread` | when to work, and when the logger waits |
//! | `policy` | what to do next |
//! | `inventory` | the finished parts |
//! | `yields` | whether folding packed parts frees room |
//! | `fold` | changes the base, with `copier` to write its runs |
//! | `doubt` | what the base notes of entries that were lost |
//! | `versions`, `usage` | which entries are still needed, by key and by run |
//! | `lookahead` | makes the lookups of keys overlap |

mod copier;
mod doubt;
mod fold;
mod inventory;
mod limits;
mod lookahead;
mod policy;
mod thread;
mod usage;
mod versions;
mod yields;

pub use fold::remove_leftovers;
pub use limits::RetentionLimits;
pub use policy::{Needs, Retention};
pub use thread::{Retainer, RetentionHost};
