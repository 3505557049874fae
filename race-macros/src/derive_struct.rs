//! `#[derive(Record)]` for a struct.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::{DeriveInput, Error, Fields, Result, Type, TypeParam, parse_quote};

use crate::attributes::{RecordSettings, representation};
use crate::local;

pub fn expand(input: &DeriveInput, fields: &Fields) -> Result<TokenStream> {
    let mut members = Vec::new();
    for field in fields {
        match &field.ident {
            Some(ident) => {
                members.push(NamedField {
                    ident,
                    ty: &field.ty,
                    settings: RecordSettings::of(&field.attrs)?,
                });
            }
            None if fields.len() == 1 => return Ok(wrapper(input, &field.ty)),
            None => return Err(Error::new_spanned(fields, "the fields of a record need names")),
        }
    }
    if members.iter().all(|member| member.settings.is_skipped) {
        return Err(Error::new(input.ident.span(), "a record needs a field"));
    }
    Ok(record(input, &members))
}

struct NamedField<'a> {
    ident: &'a Ident,
    ty: &'a Type,
    settings: RecordSettings,
}

impl NamedField<'_> {
    fn name(&self) -> String {
        self.ident.unraw().to_string()
    }

    fn field(&self) -> TokenStream {
        let (name, ty, former_names) = (self.name(), self.ty, &self.settings.former_names);
        quote!(__race::expansion::field(#name, <#ty as __race::Shaped>::shape(), &[#(#former_names),*]))
    }

    /// The expression that takes it from the converted value.
    fn take(&self) -> TokenStream {
        let (name, ty, converted) = (self.name(), self.ty, local("converted"));
        let default = match &self.settings.default {
            Some(given) => quote!(#given),
            None => {
                quote!((&__race::expansion::MissingField::<#ty>(::std::marker::PhantomData)).stand_in(#name)?)
            }
        };
        if self.settings.is_skipped {
            return default;
        }
        quote!(match __race::expansion::take_field(#converted, #name)? {
            ::std::option::Option::Some(value) => value,
            ::std::option::Option::None => #default,
        })
    }
}

/// The start of an `impl` of this trait, which holds if the types in `bounded` have it too.
fn head(input: &DeriveInput, name: TokenStream, bounded: &[&Type]) -> TokenStream {
    let (ident, mut generics) = (&input.ident, input.generics.clone());
    let predicates = &mut generics.make_where_clause().predicates;
    for TypeParam { ident, .. } in input.generics.type_params() {
        predicates.push(parse_quote!(#ident: __race::Shaped));
    }
    // With `for`, a bound that does not hold is no error.
    bounded.iter().for_each(|ty| predicates.push(parse_quote!(for<'__race> #ty: __race::#name)));
    let (parameters, arguments, conditions) = generics.split_for_impl();
    quote!(impl #parameters __race::#name for #ident #arguments #conditions)
}

/// A field of a packed struct cannot be borrowed, so it is copied.
fn borrowed(input: &DeriveInput, field: TokenStream) -> TokenStream {
    let is_packed = representation(&input.attrs).any(|word| word == "packed");
    if is_packed { quote!(&{ self.#field }) } else { quote!(&self.#field) }
}

fn record(input: &DeriveInput, members: &[NamedField<'_>]) -> TokenStream {
    let recorded = || members.iter().filter(|member| !member.settings.is_skipped);
    let types: Vec<_> = recorded().map(|member| member.ty).collect();
    let values = recorded().map(|&NamedField { ident, .. }| borrowed(input, quote!(#ident)));
    let (name, fields) = (input.ident.unraw().to_string(), recorded().map(NamedField::field));
    let (idents, takes) = (members.iter().map(|it| it.ident), members.iter().map(NamedField::take));
    let [shaped, record] = [quote!(Shaped), quote!(Record)].map(|name| head(input, name, &[]));
    let readable = head(input, quote!(Readable), &types);
    let converted = local("converted");
    quote! {
        #shaped {
            const FIXED_BYTES: ::std::option::Option<usize> =
                __race::expansion::total_bytes(&[#(<#types as __race::Shaped>::FIXED_BYTES),*]);
            const DEPTH: usize = __race::expansion::depth_around(&[#(<#types as __race::Shaped>::DEPTH),*]);
            const HAS_OWN_FORMATS: bool = true;

            fn shape() -> __race::Shape {
                __race::Shape::Record(__race::expansion::record::<Self>(#name, ::std::vec![#(#fields),*]).into())
            }

            #[inline]
            fn store(&self, out: &mut impl __race::ValueOutput) {
                #(__race::Shaped::store(#values, out);)*
            }
        }

        #record {
            fn encoding() -> __race::Encoding {
                __race::Encoding::of(<Self as __race::Shaped>::shape()).expect("it is a record")
            }

            #[inline]
            fn size_bytes(&self) -> usize {
                let mut size_bytes = 0_usize;
                __race::Shaped::store(self, &mut size_bytes);
                size_bytes
            }

            #[inline]
            fn fill(&self, mut payload: &mut [u8]) {
                __race::Shaped::store(self, &mut payload);
            }
        }

        #readable {
            fn take(#converted: &mut &[u8]) -> ::std::result::Result<Self, __race::Mismatch> {
                #[allow(unused_imports)]
                use __race::expansion::{Defaulted as _, Required as _};
                ::std::result::Result::Ok(Self { #(#idents: #takes),* })
            }
        }
    }
}

/// A struct of one unnamed field is that field.
fn wrapper(input: &DeriveInput, inner: &Type) -> TokenStream {
    let (shaped, value) = (head(input, quote!(Shaped), &[]), borrowed(input, quote!(0)));
    let readable = head(input, quote!(Readable), &[inner]);
    quote! {
        #shaped {
            const FIXED_BYTES: ::std::option::Option<usize> = <#inner as __race::Shaped>::FIXED_BYTES;
            const DEPTH: usize = <#inner as __race::Shaped>::DEPTH;
            const HAS_OWN_FORMATS: bool = true;

            fn shape() -> __race::Shape {
                <#inner as __race::Shaped>::shape()
            }

            #[inline]
            fn store(&self, out: &mut impl __race::ValueOutput) {
                __race::Shaped::store(#value, out);
            }
        }

        #readable {
            fn take(converted: &mut &[u8]) -> ::std::result::Result<Self, __race::Mismatch> {
                __race::Readable::take(converted).map(Self)
            }
        }
    }
}
