//! What `macro_rules!` cannot do for racelog. For a statement it reads the format, to find the names
//! that it captures and what each placeholder asks of its argument. For a record it reads the type.
#![forbid(unsafe_code)]

mod arguments;
mod attributes;
mod call;
mod derive_enum;
mod derive_struct;
#[path = "../../race-schema/src/render/rust_syntax.rs"]
mod rust_syntax;

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::{Data, DeriveInput};

use arguments::Recording;
use call::Call;

/// Takes racelog's path, the logger, the level, the settings, the format and its arguments.
#[proc_macro]
pub fn expand_statement(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let call = syn::parse_macro_input!(input as Call);
    let Call { format, arguments, .. } = &call;
    // The compiler checks the format, so a mistake gets the message that `format!` would give.
    let check = quote!(_ = ::core::format_args!(#format, #(#arguments),*););
    match Recording::of(&call) {
        Some(recording) => expand(&call, &recording, &check),
        None => quote!({ #check ::core::compile_error!("this format cannot be recorded") }),
    }
    .into()
}

/// Describes a type, so that it can be recorded, be an argument of statements, and be read by name.
///
/// | The type | Is recorded as |
/// |---|---|
/// | A struct with named fields | a record, which can also be a whole payload |
/// | A struct with one unnamed field | that field |
/// | An enum whose variants have no fields | its number, in its `repr` or an `i32`. Readers know the names |
///
/// | `#[record(…)]` | |
/// |---|---|
/// | `was = "name"` | The field or variant had this name before. It may be repeated |
/// | `default = value` | For an entry that lacks the field. Otherwise that is its type's `Default`, or an error |
/// | `skip` | The field is not recorded, and reads as its default |
#[proc_macro_derive(Record, attributes(record))]
pub fn derive_record(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(input as DeriveInput);
    let expanded = match &input.data {
        Data::Struct(data) => derive_struct::expand(&input, &data.fields),
        Data::Enum(data) => derive_enum::expand(&input, data),
        Data::Union(_) => Err(syn::Error::new(input.ident.span(), "a union cannot be a record")),
    };
    match expanded {
        Ok(items) => quote!(const _: () = { use ::racelog::schema as __race; #items };),
        Err(error) => error.into_compile_error(),
    }
    .into()
}

/// A variable that the caller's expressions cannot see.
fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

fn expand(call: &Call, recording: &Recording, check: &TokenStream) -> TokenStream {
    let Call { racelog, logger, level, format, .. } = call;
    let Recording { values, variables, names, puts } = recording;
    let (target, payload, left_out) = (local("logger"), local("payload"), local("left_out"));
    let shapes = local("shapes");
    let expansion = quote!(#racelog::statement::expansion);
    let category = call.category.as_ref().map_or(quote!(::core::module_path!()), |it| quote!(#it));
    let is_limited = call.limit.is_some();
    let limit = call.limit.as_ref().map(|(method, amount)| {
        quote!({
            static __RACE_LIMITER: #racelog::statement::Limiter = #racelog::statement::Limiter::new();
            __RACE_LIMITER.#method(#amount)
        })
    });
    let put_left_out =
        is_limited.then(|| quote!(#racelog::schema::Shaped::store(&#left_out, &mut #payload);));

    let mut record = quote! {
        match (#(&(#values),)*) {
            (#(#variables,)*) => {
                #[allow(unused_imports)]
                use #expansion::{AsItIs as _, OnTheSpot as _};
                struct __RaceMarker;
                let mut #payload = #expansion::Payload::new(#target);
                #put_left_out
                let #shapes = [#(#puts),*];
                __RACE_SITE.record(#target, &mut #payload, ::core::any::type_name::<__RaceMarker>(), #shapes);
            }
        }
    };
    if let Some(limit) = limit {
        record = quote!(if let ::core::option::Option::Some(#left_out) = #limit { #record });
    }
    quote!({
        if false {
            #check
        } else if const { #expansion::is_compiled(#level, ::core::option_env!("RACE_LEVEL_FLOOR")) } {
            static __RACE_SITE: #expansion::StaticSite = #expansion::StaticSite::new(#expansion::SourceSite {
                level: #level,
                category: #category,
                file: ::core::file!(),
                line: ::core::line!(),
                format: #format,
                names: &[#(#names),*],
                is_limited: #is_limited,
            });
            let #target: &#racelog::Logger = &#logger;
            if __RACE_SITE.is_enabled(#target, #category, #level) {
                #record
            }
        }
    })
}
