//! The payloads of the three kinds of entry that make up a snapshot.

use race_logfile::{Offset, RawReader, Result, Type};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// Orders the keys of a run, and picks their fragments. It is seeded by the log, so that nobody
/// who supplies keys, and cannot read the log's id, can make them collide or crowd.
#[inline(always)]
pub fn hash(id_seed: u64, key: &[u8]) -> u32 {
    (xxhash_rust::xxh3::xxh3_64_with_seed(key, id_seed) >> 32) as u32
}

/// Which of a run's `count` fragments holds the keys with this hash.
#[inline(always)]
pub fn fragment_of(hash: u32, count: usize) -> usize {
    ((u64::from(hash) * count as u64) >> 32) as usize
}

/// The least hash of the fragment `index` of `count`.
pub fn fragment_start(index: usize, count: usize) -> u64 {
    ((index as u64) << 32).div_ceil(count as u64)
}

/// The offset of a key's latest entry. Its lowest bit, which no offset uses, marks a delete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct Latest(u64);

impl Latest {
    #[inline(always)]
    pub fn new(offset: Offset, deleted: bool) -> Self {
        Self(offset.to_bits() | u64::from(deleted))
    }

    pub fn offset(self) -> Offset {
        Offset::from_bits(self.0 & !1)
    }

    #[inline(always)]
    pub fn is_delete(self) -> bool {
        self.0 & 1 != 0
    }

    #[inline(always)]
    pub fn is_before(self, cut: Offset) -> bool {
        self.0 < cut.to_bits()
    }
}

/// What comes before each key in a fragment.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C, packed)]
pub struct ItemHead {
    pub latest: Latest,
    pub hash: u32,
    pub key_bytes: u16,
}

/// The keys in a fragment's payload.
pub fn items(mut bytes: &[u8]) -> impl Iterator<Item = (ItemHead, &[u8])> {
    std::iter::from_fn(move || {
        let (head, rest) = ItemHead::read_from_prefix(bytes).ok()?;
        let (key, rest) = rest.split_at_checked(head.key_bytes.into())?;
        bytes = rest;
        Some((head, key))
    })
}

/// The payload of the entry that a link names, if that is a valid entry of the type.
pub fn follow(reader: &mut RawReader, link: Offset, kind: Type) -> Result<Option<&[u8]>> {
    let is_there = reader.follow_link(link)? && reader.header().kind == kind;
    Ok(is_there.then(|| reader.entry().payload))
}

fn read_all<T: FromBytes>(bytes: &[u8]) -> Option<Vec<T>> {
    bytes.chunks(size_of::<T>()).map(|chunk| T::read_from_bytes(chunk).ok()).collect()
}

/// One type's keyed snapshot: a sorted run of the keys that changed since the run beneath it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keyed {
    /// The type whose keys it holds.
    pub kind: Type,
    /// The place in the log that it describes.
    pub cut: Offset,
    /// The keyed snapshot beneath it. Without one, the run holds every live key.
    pub beneath: Option<Offset>,
    /// How many keys the run holds.
    pub count: u64,
    /// The run's fragments, which share out the range of hashes evenly.
    pub fragments: Vec<Offset>,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct KeyedHead {
    kind: Type,
    spare: u32,
    cut: Offset,
    beneath: Offset,
    count: u64,
}

impl Keyed {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let Self { kind, cut, count, .. } = *self;
        let head =
            KeyedHead { kind, spare: 0, cut, beneath: self.beneath.unwrap_or_default(), count };
        [head.as_bytes(), self.fragments.as_bytes()].concat()
    }

    /// The keyed snapshot in the payload of the entry at `offset`. Links only ever lead back.
    pub fn decode(payload: &[u8], offset: Offset) -> Option<Self> {
        let (KeyedHead { kind, cut, beneath, count, .. }, rest) =
            KeyedHead::read_from_prefix(payload).ok()?;
        let fragments: Vec<Offset> = read_all(rest)?;
        let is_sound = beneath < offset
            && cut <= offset
            && fragments.is_sorted_by(|a, b| a < b)
            && fragments.last() < Some(&offset);
        is_sound.then_some(Self { kind, cut, beneath: beneath.link(), count, fragments })
    }
}

/// What a member of a whole snapshot is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct Role(u32);

impl Role {
    /// The type's keyed snapshot, which holds its periodic collection too.
    pub const KEYED: Self = Self(1);
    /// A snapshot that the application supplied.
    pub const SUPPLIED: Self = Self(2);
    /// A snapshot that the application promised and did not supply. It has no link.
    pub const MISSING: Self = Self(3);
}

/// One line of a whole snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Member {
    /// The application's type.
    pub kind: Type,
    /// What the member is.
    pub role: Role,
    /// Where it is.
    pub link: Offset,
}

/// Links the snapshots of all types at one cut.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Whole {
    /// The place in the log that it describes: all entries before it, and none after.
    pub cut: Offset,
    /// An earlier whole snapshot with a newer cut, if this one completed out of sequence.
    pub newer: Option<Offset>,
    /// The earlier whole snapshot to take supplied members from, unless this one's are the newest.
    pub supplied: Option<Offset>,
    /// The first and last offset of damage that may have held puts or deletes.
    pub doubt: Option<[Offset; 2]>,
    /// The application has promised snapshots, now or earlier. So its state is more than the keys,
    /// and only a supplied snapshot or the start of the log is a place to recover from.
    pub needs_supplied: bool,
    /// Its members.
    pub members: Vec<Member>,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct WholeHead {
    cut: Offset,
    newer: Offset,
    supplied: Offset,
    doubt: [Offset; 2],
    flags: u64,
}

const NEEDS_SUPPLIED: u64 = 1;

impl Whole {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let head = WholeHead {
            cut: self.cut,
            newer: self.newer.unwrap_or_default(),
            supplied: self.supplied.unwrap_or_default(),
            doubt: self.doubt.unwrap_or_default(),
            flags: if self.needs_supplied { NEEDS_SUPPLIED } else { 0 },
        };
        [head.as_bytes(), self.members.as_bytes()].concat()
    }

    /// The whole snapshot in the payload of the entry at `offset`. Links only ever lead back.
    pub fn decode(payload: &[u8], offset: Offset) -> Option<Self> {
        let (WholeHead { cut, newer, supplied, doubt, flags }, rest) =
            WholeHead::read_from_prefix(payload).ok()?;
        let members: Vec<Member> = read_all(rest)?;
        let mut links = members.iter().map(|member| member.link).chain([newer, supplied]);
        let is_sound = cut <= offset && links.all(|link| link < offset);
        let doubt = doubt[1].link().map(|_| doubt);
        is_sound.then_some(Self {
            cut,
            newer: newer.link(),
            supplied: supplied.link(),
            doubt,
            needs_supplied: flags & NEEDS_SUPPLIED != 0,
            members,
        })
    }

    /// The whole snapshot at `offset`, unless it is damaged or gone.
    pub fn read(reader: &mut RawReader, offset: Offset) -> Result<Option<Self>> {
        Ok(follow(reader, offset, Type::WHOLE_SNAPSHOT)?
            .and_then(|payload| Self::decode(payload, offset)))
    }

    /// The members in one role.
    pub fn members(&self, role: Role) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| member.role == role)
    }

    /// Whether the application promised snapshots for this cut, and supplied them all.
    pub fn is_supplied(&self) -> bool {
        self.members(Role::SUPPLIED).next().is_some()
            && self.members(Role::MISSING).next().is_none()
    }
}

/// The key of the entry that supplies the snapshot of `kind` for the request `id`.
pub fn supplied_key(kind: Type, id: u64) -> [u8; 12] {
    zerocopy::transmute!([kind.0, id as u32, (id >> 32) as u32])
}

pub fn split_supplied_key(key: &[u8]) -> Option<(Type, u64)> {
    let [kind, low, high] = <[u32; 3]>::read_from_bytes(key).ok()?;
    Some((Type(kind), u64::from(high) << 32 | u64::from(low)))
}
