//! How the words of a call become a statement's payload.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int};
use std::hint::cold_path;
use std::mem::MaybeUninit;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{ptr, slice};

use arrayvec::ArrayVec;
use race_core::threads::lock;
use race_logfile::host;
use racelog::schema::{CallSite, Level, NULL_LENGTH, Site};
use racelog::statement::{RegisteredSite, register};
use racelog::{AppendError, Draft};

use super::RACE_MAX_ARGUMENTS;
use crate::guard::CallResult;

unsafe extern "C" {
    fn strlen(text: *const c_char) -> usize;
    fn strnlen(text: *const c_char, most: usize) -> usize;
    safe fn strerror(error: c_int) -> *const c_char;
}

/// One step from words to payload. An argument takes one or two.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum WordStep {
    /// So many of a word's low bytes, up to 8.
    Low(u8),
    /// An address and a length.
    Slice,
    /// The same, of bytes that need no length before them.
    Stored,
    /// The address of a C string.
    CString,
    /// The same, of which no more than this may be read: it need not have a NUL.
    Prefix(u32),
    /// The same, with the limit in the word before. A negative one is none.
    StarPrefix,
    /// No word, but the text of `errno`.
    Errno,
}

/// All that the library keeps of a call site.
pub struct SitePlan {
    pub site: &'static RegisteredSite,
    pub level: Level,
    pub category: Vec<u8>,
    /// For `race_printf_` in race/site.h.
    pub types: CString,
    is_limited: bool,
    steps: Vec<WordStep>,
}

impl SitePlan {
    /// Equal sites share a plan, so a plugin that is loaded again and again leaves only one.
    /// `steps` are those of at most [`RACE_MAX_ARGUMENTS`] arguments.
    pub fn intern(
        site: CallSite,
        steps: Vec<WordStep>,
        types: CString,
    ) -> CallResult<&'static Self> {
        type Key = (usize, Vec<WordStep>, CString);
        static PLANS: Mutex<BTreeMap<Key, &'static SitePlan>> = Mutex::new(BTreeMap::new());

        assert!(site.arguments.len() <= RACE_MAX_ARGUMENTS && steps.len() <= MAX_STEPS);
        let (level, category, is_limited) = (site.level, site.category.clone(), site.is_limited);
        let site = register(&Site::new(site)?)?;
        let key = (ptr::from_ref(site).addr(), steps.clone(), types.clone());
        let new =
            || &*Box::leak(Box::new(Self { site, level, category, types, is_limited, steps }));
        Ok(host::without_fork(|| *lock(&PLANS).entry(key).or_insert_with(new)))
    }

    /// Whether the headers know how to do what the steps do.
    pub fn is_packable(&self) -> bool {
        let is_plain = |step: &WordStep| matches!(step, WordStep::Low(4 | 8) | WordStep::CString);
        let is_printf = !self.types.is_empty();
        cfg!(target_endian = "little")
            && !self.is_limited
            && !self.steps.contains(&WordStep::Errno)
            && (!is_printf || self.steps.iter().all(is_plain))
    }

    pub fn takes_words(&self) -> bool {
        self.steps.iter().any(|&step| step != WordStep::Errno)
    }

    /// # Safety
    /// `words` has as many words as the steps take, and those that are addresses are true or NULL.
    #[inline(always)]
    pub unsafe fn append<'a>(
        &self,
        thread: u32,
        left_out: &AtomicU64,
        mut words: *const u64,
        draft: impl FnOnce() -> Result<Draft<'a>, AppendError>,
    ) -> Result<(), AppendError> {
        let (mut room, mut outside) = (MaybeUninit::uninit(), ArrayVec::new());
        let mut payload = Encoder { room: &mut room, used: 0, outside: &mut outside };
        let mut error_text = None;
        // SAFETY: the caller's promise, and `intern` has bounded the steps.
        unsafe {
            payload.low(thread.into(), 4);
            if self.is_limited {
                cold_path();
                payload.low(left_out.swap(0, Relaxed), 8);
            }
            for &step in &self.steps {
                if let WordStep::Low(bytes) = step {
                    payload.low(words.read(), bytes.into());
                    words = words.add(1);
                    continue;
                }
                let address = || ptr::with_exposed_provenance::<c_char>(words.read() as usize);
                let (text, length, taken) = match step {
                    WordStep::Slice => (address(), words.add(1).read() as usize, 2),
                    WordStep::Stored if !address().is_null() => {
                        cold_path();
                        payload.stored(address().cast(), words.add(1).read() as usize);
                        words = words.add(2);
                        continue;
                    }
                    WordStep::Stored => return Err(AppendError::PayloadTooLarge),
                    WordStep::Errno => {
                        let errno = || std::io::Error::last_os_error().raw_os_error().unwrap_or(0);
                        let text = *error_text.get_or_insert_with(|| strerror(errno()));
                        (text, strlen(text), 0)
                    }
                    _ if address().is_null() => (ptr::null(), 1, 1),
                    WordStep::Prefix(most) => (address(), strnlen(address(), most as usize), 1),
                    WordStep::StarPrefix if words.sub(1).read() as i32 >= 0 => {
                        (address(), strnlen(address(), words.sub(1).read() as i32 as usize), 1)
                    }
                    _ => (address(), strlen(address()), 1),
                };
                payload.text(text.cast(), length);
                words = words.add(taken);
            }
        }
        let (bytes, draft) = (payload.bytes(), draft()?);
        if payload.outside.is_empty() {
            return draft.copy(bytes).map(drop);
        }
        gather(draft, bytes, payload.outside)
    }
}

const MAX_STEPS: usize = 2 * RACE_MAX_ARGUMENTS;
/// Texts are copied into the room while it then holds no more than this.
const TEXT_BYTES: usize = 960;
/// After that there is still a word for each step, the thread, and the count of those left out.
const ROOM_BYTES: usize = TEXT_BYTES + 8 * (MAX_STEPS + 2);

/// A text that stays where it is, and where it belongs among the bytes in the room.
type Outside<'a> = (usize, &'a [u8]);

/// Puts a payload together on the stack, so that nothing is allocated.
struct Encoder<'r, 'a> {
    room: &'r mut MaybeUninit<[u8; ROOM_BYTES]>,
    used: usize,
    outside: &'r mut ArrayVec<Outside<'a>, RACE_MAX_ARGUMENTS>,
}

impl Encoder<'_, '_> {
    #[inline(always)]
    fn end(&mut self) -> *mut u8 {
        self.room.as_mut_ptr().cast::<u8>().wrapping_add(self.used)
    }

    /// # Safety
    /// `bytes` is at most 8, and no more is added than [`ROOM_BYTES`] allows for.
    #[inline(always)]
    unsafe fn low(&mut self, word: u64, bytes: usize) {
        // SAFETY: the caller's promise. What is stored beyond `bytes` is overwritten or ignored.
        unsafe { self.end().cast::<u64>().write_unaligned(word.to_le()) };
        self.used += bytes;
    }

    /// NULL without a length is an empty view, and with one a null string.
    ///
    /// # Safety
    /// As for [`low`](Self::low). Unless it is NULL, `start` points to `length` bytes.
    #[inline(always)]
    unsafe fn text(&mut self, start: *const u8, length: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if start.is_null() {
                cold_path();
                return self.low(if length == 0 { 0 } else { NULL_LENGTH.into() }, 4);
            }
            // A length of over 32 bits is cut, but no append takes such a payload.
            self.low(length as u64, 4);
            self.stored(start, length);
        }
    }

    /// # Safety
    /// `start` points to `length` bytes.
    #[inline(always)]
    unsafe fn stored(&mut self, start: *const u8, length: usize) {
        // SAFETY: the caller's promise, and the comparison with `TEXT_BYTES`.
        unsafe {
            if length <= TEXT_BYTES.saturating_sub(self.used) {
                ptr::copy_nonoverlapping(start, self.end(), length);
                self.used += length;
            } else {
                cold_path();
                self.outside.push((self.used, slice::from_raw_parts(start, length)));
            }
        }
    }

    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        // SAFETY: so many have been stored.
        unsafe { slice::from_raw_parts(self.room.as_ptr().cast(), self.used) }
    }
}

#[cold]
#[inline(never)]
fn gather(draft: Draft<'_>, room: &[u8], outside: &[Outside<'_>]) -> Result<(), AppendError> {
    let (mut pieces, mut done) = (ArrayVec::<&[u8], { 2 * RACE_MAX_ARGUMENTS + 1 }>::new(), 0);
    for &(place, text) in outside {
        pieces.extend([&room[done..place], text]);
        done = place;
    }
    pieces.push(&room[done..]);
    draft.gather(&pieces).map(drop)
}
