//! What a search knows of each type's entries from their declaration alone.

use std::sync::Arc;

use foldhash::HashMap;

use super::content::Method;
use crate::read::catalog::Catalog;
use crate::{Declaration, Type};

const RECENT_SLOTS: usize = 1 << 10;

#[derive(Clone)]
pub struct TypeRule {
    kind: Type,
    /// That of the last catalog which was seen to have this declaration.
    version: u64,
    pub declaration: Option<Arc<Declaration>>,
    /// `None` if none of the entries is wanted.
    pub method: Option<Method>,
}

#[derive(Clone)]
pub struct TypeRules {
    all: Vec<TypeRule>,
    numbers: HashMap<Type, usize>,
    /// By a type's low bits, the number of the rule that was last found for such a type.
    recent: Box<[u32; RECENT_SLOTS]>,
}

impl Default for TypeRules {
    fn default() -> Self {
        Self { all: Vec::new(), numbers: HashMap::default(), recent: Box::new([0; RECENT_SLOTS]) }
    }
}

impl TypeRules {
    /// The type's rule, if it can be had without hashing.
    #[inline(always)]
    pub fn recent(&self, kind: Type, catalog: &Catalog) -> Option<&TypeRule> {
        let rule = self.all.get(self.recent[kind.0 as usize % RECENT_SLOTS] as usize)?;
        (rule.kind == kind && rule.version == catalog.version).then_some(rule)
    }

    /// `method_for` is asked when the declaration is new.
    #[inline]
    pub fn find(
        &mut self,
        kind: Type,
        catalog: &Catalog,
        method_for: impl FnOnce(Option<&Declaration>) -> Option<Method>,
    ) -> &TypeRule {
        if self.recent(kind, catalog).is_some() {
            return &self.all[self.recent[kind.0 as usize % RECENT_SLOTS] as usize];
        }
        let number = *self.numbers.entry(kind).or_insert(self.all.len());
        self.recent[kind.0 as usize % RECENT_SLOTS] = number as u32;
        let version = catalog.version;
        if self.all.get(number).is_none_or(|rule| rule.version != version) {
            let declaration = catalog.types.get(&kind).cloned();
            match self.all.get_mut(number) {
                Some(rule) if rule.declaration == declaration => {
                    (rule.version, rule.declaration) = (version, declaration)
                }
                old => {
                    let rule = TypeRule {
                        kind,
                        version,
                        method: method_for(declaration.as_deref()),
                        declaration,
                    };
                    match old {
                        Some(old) => *old = rule,
                        None => self.all.push(rule),
                    }
                }
            }
        }
        &self.all[number]
    }
}
