//! The call sites and categories that this process has met.
//!
//! Both are copied and kept for good, and equal ones are kept once. So a plugin may be unloaded, or
//! loaded a thousand times, and a destructor may log at any point of the exit.

use std::collections::BTreeMap;
use std::sync::Mutex;

use race_core::threads::lock;
use race_logfile::host;

use super::gate::{CATEGORY_SLOTS, UNCACHED_SLOT};
use crate::schema::{Level, Site};
use crate::{Error, ErrorKind, Result, Type};

/// Only a program that makes up formats as it runs gets this far.
const MAX_SITES: usize = 1 << 20;

/// A call site that has its type. It serves all loggers.
#[derive(Debug)]
pub struct RegisteredSite {
    pub(super) kind: Type,
    /// Its place in a logger's table of declared sites.
    pub(super) number: u16,
    pub(super) level: Level,
    pub(super) declaration: Box<[u8]>,
}

struct Registry {
    sites: BTreeMap<Type, &'static RegisteredSite>,
    slots: BTreeMap<Vec<u8>, u16>,
}

fn with_registry<T>(call: impl FnOnce(&mut Registry) -> T) -> T {
    static REGISTRY: Mutex<Registry> =
        Mutex::new(Registry { sites: BTreeMap::new(), slots: BTreeMap::new() });
    host::without_fork(|| call(&mut lock(&REGISTRY)))
}

/// Gives a call site its type. This takes a lock, so keep the result.
///
/// The type comes from the site's hash, and not from a count. Otherwise each run would use the same
/// types for other sites, and where damage took a declaration, readers would use a wrong one.
pub fn register(site: &Site) -> Result<&'static RegisteredSite> {
    let declaration = site.declaration().encode().into_boxed_slice();
    with_registry(|Registry { sites, .. }| {
        let mut hash = site.id();
        while let Some(&known) = sites.get(&Type::of_site(hash)) {
            if known.declaration == declaration {
                return Ok(known);
            }
            hash = hash.wrapping_add(1);
        }
        if sites.len() == MAX_SITES {
            let message = format!("a process has at most {MAX_SITES} call sites");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let (kind, number) = (Type::of_site(hash), sites.len() as u16);
        let new = RegisteredSite { kind, number, level: site.level, declaration };
        Ok(*sites.entry(kind).or_insert(Box::leak(Box::new(new))))
    })
}

/// The place of a category's floor, in every logger.
pub(super) fn slot_of(category: &[u8]) -> u16 {
    with_registry(|Registry { slots, .. }| match slots.get(category) {
        Some(&slot) => slot,
        None => CATEGORY_SLOTS.clone().nth(slots.len()).map_or(UNCACHED_SLOT, |slot| {
            slots.insert(category.into(), slot);
            slot
        }),
    })
}
