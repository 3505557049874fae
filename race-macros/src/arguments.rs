//! What a statement evaluates, and what it records for each placeholder.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Expr, Member};

use crate::call::Call;
use crate::local;
use crate::rust_syntax::{self, Amount, Placeholder, Reference};

#[derive(Default)]
pub struct Recording {
    /// The expressions, each of which is evaluated once, and the variables that refer to them.
    pub values: Vec<TokenStream>,
    pub variables: Vec<Ident>,
    /// For each recorded argument: its name, and the code that records it and gives its shape.
    pub names: Vec<String>,
    pub puts: Vec<TokenStream>,
}

impl Recording {
    /// `None` if the format is wrong.
    pub fn of(call: &Call) -> Option<Self> {
        let mut planner = Planner { call, recording: Self::default(), next: 0 };
        for argument in &call.arguments {
            planner.evaluate(argument.value.to_token_stream());
        }
        let (placeholders, _) = rust_syntax::parse(&call.format.value())?;
        placeholders.iter().try_for_each(|placeholder| planner.placeholder(placeholder))?;
        Some(planner.recording)
    }
}

struct Planner<'a> {
    call: &'a Call,
    recording: Recording,
    /// The position that the next `{}` means.
    next: usize,
}

impl Planner<'_> {
    fn evaluate(&mut self, value: TokenStream) -> Ident {
        let variable = local(&format!("argument{}", self.recording.values.len()));
        self.recording.values.push(value);
        self.recording.variables.push(variable.clone());
        variable
    }

    /// Records an argument under its name, and returns its variable.
    fn take(&mut self, reference: &Reference) -> Option<Ident> {
        let written = &self.call.arguments;
        let position = match reference {
            Reference::Next => {
                self.next += 1;
                self.next - 1
            }
            Reference::Position(position) => *position,
            Reference::Name(name) => {
                let is_it = |given: &Ident| given.unraw() == name;
                match written.iter().position(|each| each.name.as_ref().is_some_and(is_it)) {
                    Some(position) => position,
                    None => return self.capture(name),
                }
            }
        };
        let argument = written.get(position)?;
        let given = argument.name.as_ref().map(|name| name.unraw().to_string());
        self.recording.names.push(given.or_else(|| name_of(&argument.value)).unwrap_or_default());
        Some(self.recording.variables[position].clone())
    }

    fn capture(&mut self, name: &str) -> Option<Ident> {
        // A keyword needs its prefix, except for `self`, which cannot have it.
        let spelled = if name == "self" { name.into() } else { format!("r#{name}") };
        let mut captured = syn::parse::Parser::parse_str(Ident::parse_any, &spelled).ok()?;
        captured.set_span(self.call.format.span());
        self.recording.names.push(name.into());
        Some(self.evaluate(captured.into_token_stream()))
    }

    fn placeholder(&mut self, placeholder: &Placeholder) -> Option<()> {
        let Placeholder { fill, align, width, precision, style, .. } = placeholder;
        let (racelog, payload) = (&self.call.racelog, local("payload"));
        let expansion = quote!(#racelog::statement::expansion);

        // The placeholder as a format of its own, for a value that is formatted on the spot.
        let mut alone = align.map_or(String::new(), |align| format!("{fill}{align}"));
        let Placeholder { has_plus, is_alternate, pads_with_zeros, .. } = *placeholder;
        let flags = [(has_plus, '+'), (is_alternate, '#'), (pads_with_zeros, '0')];
        alone.extend(flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag));
        let mut amounts = Vec::new();
        for (mark, amount) in [("", width), (".", precision)] {
            match amount {
                None => {}
                Some(Amount::Fixed(fixed)) => alone += &format!("{mark}{fixed}"),
                Some(Amount::Argument(reference)) => {
                    let variable = self.take(reference)?;
                    self.recording
                        .puts
                        .push(quote!(#expansion::put_amount(&mut #payload, #variable)));
                    amounts.push(variable);
                    alone += &format!("{mark}{}$", amounts.len());
                }
            }
        }
        let alone = format!("{{0:{alone}{style}}}");

        let value = self.take(&placeholder.argument)?;
        let given = if *style == "p" { quote!(GivenPointer) } else { quote!(Given) };
        let is_debug = style.ends_with('?');
        self.recording.puts.push(quote! {
            (&#expansion::#given(#value))
                .put_argument(&mut #payload, ::core::format_args!(#alone, *#value #(, *#amounts)*), #is_debug)
        });
        Some(())
    }
}

/// A name from the source: `price` for `&price` or `self.price`, and `order_id` for `order.id()`.
fn name_of(value: &Expr) -> Option<String> {
    let within = |outer: &Expr, member: &Ident| match name_of(outer)? {
        outer if outer == "self" => Some(member.unraw().to_string()),
        outer => Some(format!("{outer}_{}", member.unraw())),
    };
    let name = match value {
        Expr::Path(path) => Some(path.path.segments.last()?.ident.unraw().to_string()),
        Expr::Field(field) => match &field.member {
            Member::Named(member) => within(&field.base, member),
            Member::Unnamed(_) => None,
        },
        Expr::MethodCall(call) if call.args.is_empty() => within(&call.receiver, &call.method),
        Expr::Reference(reference) => name_of(&reference.expr),
        Expr::Unary(unary) if matches!(unary.op, syn::UnOp::Deref(_)) => name_of(&unary.expr),
        Expr::Group(group) => name_of(&group.expr),
        _ => None,
    };
    name.filter(|name| name.len() <= usize::from(u8::MAX))
}
