//! `#[derive(Record)]` for an enum.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::{DataEnum, DeriveInput, Error, Fields, Result};

use crate::attributes::{RecordSettings, representation};

pub fn expand(input: &DeriveInput, data: &DataEnum) -> Result<TokenStream> {
    let name = &input.ident;
    let integer =
        representation(&input.attrs).find(|word| word.to_string().starts_with(['i', 'u']));
    let integer = integer.unwrap_or_else(|| Ident::new("i32", Span::call_site()));
    let (mut variants, mut named) = (Vec::new(), Vec::new());
    for syn::Variant { attrs, ident, fields, .. } in &data.variants {
        let RecordSettings { former_names, default: None, is_skipped: false } =
            RecordSettings::of(attrs)?
        else {
            return Err(Error::new(ident.span(), "a variant takes only `was`"));
        };
        if !matches!(fields, Fields::Unit) {
            let why = "a recorded enum has no fields: use a struct with an Option for each case";
            return Err(Error::new_spanned(fields, why));
        }
        let own_name = ident.unraw().to_string();
        named.push(
            quote!((#own_name, Self::#ident as i64) #(, (#former_names, Self::#ident as i64))*),
        );
        variants.push(ident);
    }
    Ok(quote! {
        #(::std::assert!(
            #name::#variants as #integer as i128 == #name::#variants as i128,
            "the enum needs a #[repr], since its numbers do not fit an i32",
        );)*

        impl __race::Shaped for #name {
            const FIXED_BYTES: ::std::option::Option<usize> = <#integer as __race::Shaped>::FIXED_BYTES;
            const HAS_OWN_FORMATS: bool = true;

            fn shape() -> __race::Shape {
                __race::expansion::enumeration::<#integer>(&[#(#named),*])
            }

            #[inline]
            fn store(&self, out: &mut impl __race::ValueOutput) {
                let number = match *self { #(Self::#variants => Self::#variants as #integer),* };
                __race::Shaped::store(&number, out);
            }
        }

        impl __race::Readable for #name {
            fn take(converted: &mut &[u8]) -> ::std::result::Result<Self, __race::Mismatch> {
                match <#integer as __race::Readable>::take(converted)? {
                    #(number if number == Self::#variants as #integer => ::std::result::Result::Ok(Self::#variants),)*
                    number => ::std::result::Result::Err(
                        __race::Mismatch::new(::std::format_args!("{number} is none of its variants")),
                    ),
                }
            }
        }
    })
}
