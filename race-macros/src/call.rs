//! A statement as it is written.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, LitStr, Result, Token};

pub struct Call {
    pub racelog: TokenTree,
    pub logger: Expr,
    pub level: Expr,
    pub category: Option<Expr>,
    /// The limiter's method, and what it is given.
    pub limit: Option<(Ident, Expr)>,
    pub format: LitStr,
    pub arguments: Vec<WrittenArgument>,
}

/// `value` or `name = value`.
pub struct WrittenArgument {
    pub name: Option<Ident>,
    pub value: Expr,
}

impl Parse for Call {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let (racelog, logger, level) = (item(input)?, item(input)?, item(input)?);
        let (mut category, mut limit) = (None, None);
        while input.peek(syn::Ident) && input.peek2(Token![:]) && !input.peek2(Token![::]) {
            let (setting, _, value): (Ident, Token![:], Expr) =
                (input.parse()?, input.parse()?, item(input)?);
            match &*setting.to_string() {
                "category" if category.is_none() => category = Some(value),
                "every" | "interval" if limit.is_none() => limit = Some((setting, value)),
                _ => {
                    let expected =
                        "a statement takes `category:`, and one of `every:` and `interval:`";
                    return Err(Error::new(setting.span(), expected));
                }
            }
        }
        if !input.peek(LitStr) {
            return Err(input.error("the format of a statement is a string literal"));
        }
        let format = item(input)?;
        let arguments = Punctuated::<_, Token![,]>::parse_terminated(input)?.into_iter().collect();
        Ok(Self { racelog, logger, level, category, limit, format, arguments })
    }
}

/// The next item, and the comma after it.
fn item<T: Parse>(input: ParseStream<'_>) -> Result<T> {
    let item = input.parse()?;
    if !input.is_empty() {
        input.parse::<Token![,]>()?;
    }
    Ok(item)
}

impl Parse for WrittenArgument {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut name = None;
        if input.peek(Ident::peek_any) && input.peek2(Token![=]) && !input.peek2(Token![==]) {
            name = Some(Ident::parse_any(input)?);
            input.parse::<Token![=]>()?;
        }
        Ok(Self { name, value: input.parse()? })
    }
}

impl ToTokens for WrittenArgument {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (name, value) = (self.name.iter(), &self.value);
        tokens.extend(quote!(#(#name =)* #value));
    }
}
