//! Statements in Rust's syntax, against the real `format!`.

use std::fmt::{
    self, Binary, Debug, Display, Formatter, LowerExp, LowerHex, Octal, Pointer, UpperExp, UpperHex,
};
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use race_schema::{Argument, CallSite, Decoded, Level, Shape, Site, Syntax, TickUnit};

type Show = Box<dyn Fn(&mut Formatter<'_>) -> fmt::Result>;

/// A value, as it is stored and as `std` shows it in some style.
struct Sample {
    shape: Shape,
    stored: Vec<u8>,
    style: &'static str,
    show: Show,
}

/// Picks one of the styles that a value has.
macro_rules! sample {
    ($dice:ident, $shape:expr, $stored:expr, $value:expr, $($style:literal $trait:ident),+) => {{
        let value = $value;
        let mut styles = vec![$(($style, {
            let value = value.clone();
            Box::new(move |f: &mut Formatter<'_>| $trait::fmt(&value, f)) as Show
        })),+];
        let (style, show) = styles.swap_remove($dice.usize(..styles.len()));
        Sample { shape: $shape, stored: $stored.into(), style, show }
    }};
}

#[allow(clippy::clone_on_copy, reason = "the macro serves strings too")]
fn any_sample(dice: &mut Rng) -> Sample {
    let bits = dice.u128(..) >> dice.u32(..128);
    let bits = if dice.bool() { bits } else { bits.wrapping_neg() };
    macro_rules! integer {
        ($type:ty, $shape:ident) => {
            sample!(dice, Shape::$shape, (bits as $type).to_le_bytes(), bits as $type, "" Display, "?" Debug, "x?" Debug,
                "X?" Debug, "x" LowerHex, "X" UpperHex, "o" Octal, "b" Binary, "e" LowerExp, "E" UpperExp)
        };
    }
    macro_rules! float {
        ($type:ty, $shape:ident) => {{
            let number: $type = match dice.u8(..5) {
                0 => <$type>::from_bits(dice.u64(..) as _),
                1 => dice.choice([0.0, -0.0, <$type>::NAN, -<$type>::NAN, <$type>::INFINITY, -<$type>::INFINITY]).unwrap(),
                2 => dice.i32(-9999..9999) as $type / (1_u64 << dice.u32(..40)) as $type,
                _ => bits as i64 as $type / <$type>::powi(10.0, dice.i32(0..20)),
            };
            sample!(dice, Shape::$shape, number.to_le_bytes(), number, "" Display, "" Display, "?" Debug, "x?" Debug,
                "e" LowerExp, "E" UpperExp)
        }};
    }
    let character = |dice: &mut Rng| match dice.bool() {
        true => dice.char(..),
        false => dice.choice("az \n\"'\\\0é\u{301}漢🦀".chars().collect::<Vec<_>>()).unwrap(),
    };
    let counted = |bytes: &[u8]| [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
    let span = Duration::new(
        dice.u64(..) >> dice.u32(2..64) >> dice.u32(..8),
        dice.u32(..1_000_000_000) >> dice.u32(..30),
    );
    let unit = TickUnit::WIDE_NANOSECONDS;
    match dice.u8(..22) {
        0 => integer!(i8, I8),
        1 => integer!(i16, I16),
        2 => integer!(i32, I32),
        3 => integer!(i64, I64),
        4 => integer!(i128, I128),
        5 => integer!(u8, U8),
        6 => integer!(u16, U16),
        7 => integer!(u32, U32),
        8 => integer!(u64, U64),
        9 => integer!(u128, U128),
        10 => float!(f32, F32),
        11..=14 => float!(f64, F64),
        15 => sample!(dice, Shape::Bool, [bits as u8 & 1], bits & 1 == 1, "" Display, "?" Debug),
        16 => {
            let one = character(dice);
            sample!(dice, Shape::CodePoint, u32::from(one).to_le_bytes(), one, "" Display, "?" Debug)
        }
        17 => {
            let text: String = (0..dice.u8(..12)).map(|_| character(dice)).collect();
            sample!(dice, Shape::Text, counted(text.as_bytes()), text.clone(), "" Display, "?" Debug)
        }
        18 => {
            let bytes: Vec<_> = (0..dice.u8(..4)).map(|_| dice.u8(..)).collect();
            sample!(dice, Shape::Bytes, counted(&bytes), bytes.clone(), "?" Debug, "x?" Debug, "X?" Debug)
        }
        19 => {
            let pointer = std::ptr::without_provenance::<u8>(bits as usize);
            sample!(dice, Shape::Address, (bits as u64).to_le_bytes(), pointer, "p" Pointer, "?" Debug)
        }
        20 => sample!(dice, Shape::Duration(unit), span.as_nanos().to_le_bytes(), span, "?" Debug),
        _ => {
            let (time, count) = match dice.bool() {
                true => (SystemTime::UNIX_EPOCH + span, span.as_nanos() as i128),
                false => (SystemTime::UNIX_EPOCH - span, -(span.as_nanos() as i128)),
            };
            sample!(dice, Shape::Time(unit), count.to_le_bytes(), time, "?" Debug, "x?" Debug)
        }
    }
}

/// The flags of a placeholder, its style, and `format!` with those. The other styles reach their traits through `Debug`.
type Spec = (&'static str, &'static str, fn(&dyn Debug, usize, usize) -> String);

macro_rules! each_spec {
    ($all:ident; $($flags:literal)*; []) => {
        each_spec!(@ $all, concat!($($flags),*), "?" "x?" "X?")
    };
    (@ $all:ident, $flags:expr, $($style:literal)+) => {{$(
        $all.push(($flags, $style, |value, w, p| format!(concat!("{0:", $flags, $style, "}{1:w$.p$}"), value, "", w = w, p = p)
            .strip_suffix(&" ".repeat(w)).unwrap().into()));
    )+}};
    ($all:ident; $($flags:literal)*; [[] $($rest:tt)*]) => {};
    ($all:ident; $($flags:literal)*; [[$first:literal $($others:literal)*] $($rest:tt)*]) => {
        each_spec!($all; $($flags)* $first; [$($rest)*]);
        each_spec!($all; $($flags)*; [[$($others)*] $($rest)*]);
    };
}

fn site(format: &str, shapes: impl IntoIterator<Item = Shape>) -> Site {
    let arguments =
        shapes.into_iter().map(|shape| Argument { name: String::new(), shape }).collect();
    let plain = CallSite::of_text(Level::INFO, b"", b"", 0);
    Site::new(CallSite { syntax: Syntax::Rust, format: format.into(), arguments, ..plain }).unwrap()
}

fn render(site: &Site, arguments: &[u8]) -> String {
    match site.declaration().read(&[&[0; 4], arguments].concat()) {
        Some(Decoded::Statement(statement)) => statement.text(),
        other => panic!("not a statement: {other:?}"),
    }
}

#[test]
#[allow(clippy::vec_init_then_push, reason = "a macro can only push")]
fn every_placeholder_renders_every_value_as_format_does() {
    let mut specs = Vec::<Spec>::new();
    each_spec!(specs; ; [["" "<" "é^" "}>"] ["" "+"] ["" "#"] ["" "0"] ["" "w$"] ["" ".p$"] ]);
    let mut dice = Rng::with_seed(1);
    for case in 0..100_000 {
        let Sample { shape, stored, style, show } = any_sample(&mut dice);
        let through = if style.ends_with('?') { style } else { "?" };
        let fitting: Vec<_> = specs.iter().filter(|spec| spec.1 == through).collect();
        let (flags, _, real) =
            *fitting[if case % 4 == 0 { 0 } else { dice.usize(..fitting.len()) }];
        let (width, precision) = (dice.usize(1..40), dice.usize(..25));

        let (mut shapes, mut payload, mut flags) = (Vec::new(), Vec::new(), flags.to_owned());
        for (name, amount) in [("w$", width), ("p$", precision)] {
            if dice.bool() {
                flags = flags.replace(name, &amount.to_string());
            } else if flags.contains(name) {
                shapes.push(Shape::U64);
                payload.extend(amount.to_le_bytes());
            }
        }
        let site =
            site(&format!("{{{{{{v:{flags}{style}}}}}}}"), shapes.into_iter().chain([shape]));
        let expected = format!("{{{}}}", real(&fmt::from_fn(show), width, precision));
        assert_eq!(
            render(&site, &[payload, stored].concat()),
            expected,
            "{site:?} {width} {precision}"
        );
    }
}

#[test]
fn a_format_that_does_not_fit_is_shown_as_it_is_with_the_values() {
    for format in ["{", "}", "{} {}", "none", "{:q}", "{:w$}"] {
        let site = site(format, [Shape::U8]);
        assert!(!site.is_renderable());
        assert_eq!(render(&site, &[7]), format!("{format} 7"));
    }
}

#[test]
fn no_format_makes_a_text_much_longer_than_its_arguments() {
    const MOST_BYTES: usize = 400 << 10;
    let wide = site("{:99999999999999999999999.1000000000e}", [Shape::F64]);
    assert!(render(&wide, &1.5_f64.to_le_bytes()).len() < MOST_BYTES);

    let many = site(&"{:🦀^1000000000}".repeat(255), vec![Shape::U8; 255]);
    let list = site("{:#065535?}", [Shape::Bytes]);
    for text in [
        render(&many, &[1; 255]),
        render(&list, &[&5000_u32.to_le_bytes()[..], &[1; 5000]].concat()),
    ] {
        assert!(text.len() < MOST_BYTES && text.ends_with(" [cut]"));
    }
}
