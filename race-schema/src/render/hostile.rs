//! Formats that no compiler has checked. tests/c/statements compares good ones with the real printf and {fmt}.

use fastrand::Rng;

use super::{FmtTemplate, MAX_WIDTH, PrintfTemplate};
use crate::wire::Input;
use crate::{Argument, CountKind, Shape, TickUnit, Value};

const LIMIT: usize = 100_000;

/// The text, or `None` if the format does not fit the arguments.
fn render(format: &str, shapes: &[Shape], values: &[Value<'_>]) -> Option<Vec<u8>> {
    let argument = |shape: &Shape| Argument { name: String::new(), shape: shape.clone() };
    let (arguments, mut out) = (Vec::from_iter(shapes.iter().map(argument)), Vec::new());
    if format.starts_with('%') {
        PrintfTemplate::parse(format.as_bytes(), &arguments)?.render(values, &mut out, LIMIT);
    } else {
        FmtTemplate::parse(format.as_bytes(), &arguments)?.render(values, &mut out, LIMIT);
    }
    Some(out)
}

fn any_shape(rng: &mut Rng) -> Shape {
    let mut term = || (rng.u64(..) >> rng.u32(..64)).max(1);
    let (numerator, denominator) = (term(), term());
    let count = [CountKind::I64, CountKind::F64, CountKind::I128][rng.usize(..3)];
    let unit = TickUnit { count, numerator, denominator };
    let timed = if rng.bool() { Shape::Time(unit) } else { Shape::Duration(unit) };
    Shape::from_code(rng.u8(1..24)).unwrap_or(timed)
}

#[test]
fn any_spec_on_any_value_gives_a_bounded_text() {
    let mut rng = Rng::with_seed(1);
    let flags =
        ["<", "^", "é>", "+", "-", "#", "0", "7", "999999999999999999999", ".", ".0", "l", "*"];
    let mut fitting = [0; 2];
    for round in 0..200_000 {
        let mut spec: String = (0..rng.usize(..4)).map(|_| rng.choice(flags).unwrap()).collect();
        spec.extend(rng.choice(*b"dxobceFgAspmn?").map(char::from));
        let (format, is_printf) = match round % 2 {
            0 => (format!("{{:{}}}", spec.replace('*', "{}")), false),
            _ => (format!("%{spec}"), true),
        };
        let mut shapes = vec![any_shape(&mut rng)];
        let stars = std::iter::repeat_n(Shape::I32, spec.matches('*').count());
        shapes.splice(if is_printf { 0..0 } else { 1..1 }, stars);
        let bytes = [(); 64].map(|()| [0, 0, 0, 3, 0x7f, 0x80, 0xff, rng.u8(..)][rng.usize(..8)]);
        let mut input = Input(&bytes);
        let values: Option<Vec<_>> =
            shapes.iter().map(|shape| shape.read(&mut input, |it| it)).collect();
        if let Some(text) = values.and_then(|values| render(&format, &shapes, &values)) {
            assert!(text.len() <= 2 * MAX_WIDTH + 400, "{format} gave {} bytes", text.len());
            fitting[usize::from(is_printf)] += 1;
        }
    }
    assert!(fitting.iter().all(|&count| count > 1000), "{fitting:?}");
}

#[test]
fn rendering_stops_one_field_after_the_limit() {
    let (shapes, values) = (vec![Shape::I32; 255], [Value::Signed(1); 255]);
    for format in ["%1000000000d".repeat(255), "{0:1000000000}".repeat(4000)] {
        assert_eq!(render(&format, &shapes, &values).unwrap().len(), 2 * MAX_WIDTH);
    }
}

/// Were each field to look at the whole string, this would take hours.
#[test]
fn a_field_that_shows_little_of_a_long_string_costs_little() {
    let long = vec![0; 1 << 30];
    let format = "{0:.0}{0:.1?}{0:1.1}".repeat(3000);
    let text = render(&format, &[Shape::Text], &[Value::Text(&long)]).unwrap();
    assert_eq!(text, b"\"\0".repeat(3000));
}

#[test]
fn percent_n_and_what_c_does_not_know_take_no_argument() {
    let text = render("%d%n%hhn %y %s", &[Shape::I32], &[Value::Signed(1)]).unwrap();
    assert_eq!(text, b"1 %y %s");
}
