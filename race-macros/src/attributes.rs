//! The attributes that `#[derive(Record)]` heeds.

use proc_macro2::{Ident, TokenTree};
use syn::{Attribute, Expr, LitStr, Result};

/// What `#[record(…)]` says of a field or a variant.
#[derive(Default)]
pub struct RecordSettings {
    pub former_names: Vec<LitStr>,
    pub default: Option<Expr>,
    pub is_skipped: bool,
}

impl RecordSettings {
    pub fn of(attributes: &[Attribute]) -> Result<Self> {
        let mut settings = Self::default();
        for attribute in attributes.iter().filter(|it| it.path().is_ident("record")) {
            attribute.parse_nested_meta(|meta| {
                match meta.path.get_ident().map(Ident::to_string).as_deref() {
                    Some("was") => settings.former_names.push(meta.value()?.parse()?),
                    Some("default") => settings.default = Some(meta.value()?.parse()?),
                    Some("skip") => settings.is_skipped = true,
                    _ => {
                        return Err(
                            meta.error("expected `was = \"name\"`, `default = value` or `skip`")
                        );
                    }
                }
                Ok(())
            })?;
        }
        Ok(settings)
    }
}

/// The words in a type's `#[repr(…)]`.
pub fn representation(attributes: &[Attribute]) -> impl Iterator<Item = Ident> {
    let lists = attributes.iter().filter_map(|it| it.meta.require_list().ok());
    let tokens =
        lists.filter(|list| list.path.is_ident("repr")).flat_map(|list| list.tokens.clone());
    tokens.filter_map(|token| if let TokenTree::Ident(word) = token { Some(word) } else { None })
}
