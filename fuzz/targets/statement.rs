//! A statement in any syntax: the count of arguments, their shapes, the format up to a zero byte, and their values.
#![no_main]

use racelog::Declaration;
use racelog::schema::{
    Argument, CallSite, CountKind, Decoded, Level, Shape, Site, Syntax, TickUnit,
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    render(input);
});

fn render(input: &[u8]) -> Option<()> {
    let (&[syntax, count], rest) = input.split_first_chunk()?;
    let (shapes, rest) = rest.split_at_checked(usize::from(count % 8))?;
    let (format, values) = rest.split_at(rest.iter().position(|&byte| byte == 0)?);
    let argument = |(name, &code)| Argument { name: String::from(name), shape: shape(code) };
    let site = Site::new(CallSite {
        syntax: Syntax::from_code(1 + syntax % 3)?,
        format: format.into(),
        arguments: ('a'..).zip(shapes).map(argument).collect(),
        ..CallSite::of_text(Level::INFO, b"", b"", 0)
    })
    .ok()?;
    let declaration = Declaration::decode(&site.declaration().encode()).unwrap();
    assert_eq!(declaration, site.declaration());

    // Every input makes a payload that fits, so that every input reaches the renderer.
    let (mut bytes, mut payload) =
        (values[1..].iter().copied().chain(std::iter::repeat(0)), vec![0; 4]);
    for Argument { shape, .. } in &site.arguments {
        let length = shape.fixed_bytes().unwrap_or_else(|| {
            let length = bytes.next().unwrap_or(0);
            payload.extend(u32::from(length).to_le_bytes());
            length.into()
        });
        payload.extend(bytes.by_ref().take(length));
    }
    let Decoded::Statement(statement) = declaration.read(&payload)? else { unreachable!() };
    let mut text = Vec::new();
    statement.render(&mut text);
    assert!(text.len() <= (257 << 10) + 16 * payload.len());
    statement.values().for_each(|value| _ = value.to_string());
    Some(())
}

fn shape(code: u8) -> Shape {
    const RATIOS: [(u64, u64); 8] = [
        (1, 1),
        (1, 1000),
        (1, 1_000_000_000),
        (60, 1),
        (1, 3),
        (u64::MAX, 1),
        (1, u64::MAX),
        (86_400, 7),
    ];
    let (numerator, denominator) = RATIOS[usize::from(code) % RATIOS.len()];
    let count = [CountKind::I64, CountKind::F64, CountKind::I128][usize::from(code) % 3];
    let unit = TickUnit { count, numerator, denominator };
    match code {
        ..128 => Shape::from_code(code % 20).unwrap_or(Shape::F64),
        128..192 => Shape::Duration(unit),
        192.. => Shape::Time(unit),
    }
}
