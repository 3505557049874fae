//! What the two ends say to each other. `docs/format.md` has the bytes.
//!
//! Each message is a struct, and some have a tail of bytes. None holds the name of a file.

use race_logfile::base::BaseHeader;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{LogId, Offset, Type};

pub trait Message: FromBytes + IntoBytes + Immutable {
    const KIND: u32;
}

macro_rules! messages {
    ($($(#[$doc:meta])* $kind:literal $name:ident { $($field:ident: $type:ty),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
        #[repr(C)]
        pub struct $name { $(pub $field: $type),* }

        impl Message for $name {
            const KIND: u32 = $kind;
        }
    )*};
}

messages! {
    /// From either end: it has failed. The tail says why.
    1 PeerError { kind: u32 }
    /// From either end: an event. The tail is its text.
    2 PeerEvent { kind: u64, sent_bytes: u64, left_bytes: u64 }
    /// The source has no more to send. The target says the same once it has closed.
    3 Farewell {}

    /// The source's log, at first and whenever a writer has opened it. The tail is its timelines.
    /// `place` is the boot, device and inode of its directory.
    4 Offer {
        id: LogId, start: Offset, end: Offset, absent_before: Offset, file_mode: u64, place: [u64; 3]
    }
    /// The target answers an offer with these, if timelines cannot show where the two logs part.
    5 DigestRequest { from: Offset, size_bytes: u32 }
    6 DigestReply { digest: u32, is_known: u32 }
    /// The target's answer to an offer and to a round. It is durable from `start` to `end`. It has
    /// taken all before `tail`, which lies further on only while it waits for a base.
    7 Standing { start: Offset, end: Offset, tail: Offset, has_met_flaw: u32 }

    /// The next part, with its header as the tail.
    8 NextPart { number: u32, is_damaged: u32 }
    /// So many bytes of the part follow the frame. They need not end with an entry.
    9 NextEntries { from: Offset, size_bytes: u32 }
    /// The tail is the next bytes of the part, and they do not check at the source either.
    10 NextDamage {}
    /// The source has nothing before `to`. If that has expired, a base will follow.
    11 Skip { to: Offset, has_expired: u32 }
    /// A declaration that is in force, as the tail. They come with a base.
    12 TypeInForce { kind: Type }
    13 NextRun { first: Offset }
    /// An entry of that run, as the tail.
    14 NextPair { offset: Offset }
    15 BaseEnd { header: BaseHeader }
    /// The target is to sync and answer. Unless it is zero, the source is closed and ends at `closed_at`.
    16 RoundEnd { closed_at: Offset }
    /// The tail has a line for each of the source's cursors: its position or `?`, a space, and its name.
    17 CursorList {}
}

/// A message of any kind.
pub struct MessageBytes {
    pub kind: u32,
    pub body: Vec<u8>,
}

impl MessageBytes {
    /// The message and its tail, if it is of that kind.
    pub fn open<M: Message>(&self) -> Option<(M, &[u8])> {
        M::read_from_prefix(&self.body).ok().filter(|_| self.kind == M::KIND)
    }
}
