"""Programs that read each entry of one log by name into their own types, and append it to another.

Each has the fields of every record in an order of its own. The type of an entry is its record's place in `types`.
"""

import random
from collections.abc import Iterator

from shapes import Shape

C_NUMBERS = {"bool": "bool", "f32": "float", "f64": "double"}
C_KINDS = {"b": "RACE_BOOL", "i": "RACE_SIGNED", "u": "RACE_UNSIGNED", "f": "RACE_FLOAT"}


def shuffled(dice: random.Random, shape: Shape) -> list[tuple[str, Shape]]:
    return dice.sample(list(shape.parts.items()), len(shape.parts))


def c_number(kind: str) -> str:
    return C_NUMBERS.get(kind) or f"{'u' if kind[0] == 'u' else ''}int{kind[1:]}_t"


def spelled(shape: Shape, forms: dict[str, str], rust: bool) -> str:
    if shape.kind not in forms:
        return shape.name or (shape.kind if rust else c_number(shape.kind))
    return forms[shape.kind].format(inner=shape.parts and spelled(shape.inner, forms, rust), count=shape.count)


def rust(dice: random.Random, named: list[Shape], types: dict[int, Shape]) -> Iterator[str]:
    forms = {"text": "String", "bytes": "Vec<u8>", "time": "racelog::Time", "duration": "std::time::Duration"}
    forms |= {"chars": "racelog::schema::Chars<{count}>", "decimal": "racelog::schema::Decimal<{count}, {inner}>"}
    forms |= {"array": "[{inner}; {count}]", "list": "Vec<{inner}>", "optional": "Option<{inner}>"}
    yield "use racelog::{Item, Log, Logger, Query, Type, schema::Record};"
    for shape in named:
        if shape.kind == "enum":
            yield f"#[derive(Record)] pub enum {shape.name} {{ {', '.join(reversed(shape.variants))} }}"
        else:
            fields = ", ".join(f"{name}: {spelled(it, forms, True)}" for name, it in shuffled(dice, shape))
            yield f"#[derive(Record)] pub struct {shape.name} {{ {fields} }}"
    yield "fn main() -> racelog::Result<()> {"
    yield "let [from, to] = [1, 2].map(|index| std::env::args().nth(index).unwrap());"
    yield "let (mut reader, logger) = (Log::open(from)?.read(&Query::default())?, Logger::open(to)?);"
    yield from (f'logger.declare(Type({kind}), &{it.name}::declaration("{it.name}")?)?;' for kind, it in types.items())
    yield "while let Some(Item::Entry(entry)) = reader.next()? { match entry.kind().0 {"
    for kind, it in types.items():
        yield f"{kind} => _ = logger.append_record(entry.kind(), &entry.read::<{it.name}>()?)?,"
    yield "_ => {} } } logger.close() }"


def cpp(dice: random.Random, named: list[Shape], types: dict[int, Shape]) -> Iterator[str]:
    forms = {"text": "std::string", "bytes": "std::vector<uint8_t>", "duration": "std::chrono::nanoseconds"}
    forms |= {"time": "std::chrono::system_clock::time_point", "decimal": "race::Decimal<{count}, {inner}>"}
    forms |= {"chars": "std::array<char, {count}>", "array": "std::array<{inner}, {count}>"}
    forms |= {"list": "std::vector<{inner}>", "optional": "std::optional<{inner}>"}
    yield "#include <optional>\n#include <race.hpp>"
    for shape in named:
        if shape.kind == "enum":
            variants = ", ".join(f"{name} = {number}" for name, number in shape.variants.items())
            yield f"enum class {shape.name} : {c_number(shape.inner.kind)} {{ {variants} }};"
            yield f"RACE_ENUM({shape.name}, {', '.join(shape.variants)})"
        else:
            fields = " ".join(f"{spelled(it, forms, False)} {name};" for name, it in shuffled(dice, shape))
            yield f"struct {shape.name} {{ {fields} }};"
            yield f"RACE_RECORD({shape.name}, {', '.join(name for name, _ in shuffled(dice, shape))})"
    yield "int main(int, char **argv) { race::Logger logger(argv[2]);"
    yield from (f'logger.declare<{it.name}>({kind}, "{it.name}");' for kind, it in types.items())
    yield "for (const race::Entry &entry : race::Log(argv[1]).read()) switch (entry.type()) {"
    yield from (f"case {kind}: logger.append({kind}, entry.as<{it.name}>()).check(); break;" for kind, it in types.items())
    yield "} logger.close(); }"


def c_member(owner: str, name: str, shape: Shape) -> tuple[str, str]:
    """The member's definition, and its race_field."""
    head = f"{owner}, {name}"
    match shape.kind:
        case "record":
            return f"{shape.name} {name}", f"RACE_STRUCT({head}, {shape.name}_PARTS)"
        case "array" if shape.inner.kind == "record":
            return f"{shape.inner.name} {name}[{shape.count}]", f"RACE_STRUCTS({head}, {shape.inner.name}_PARTS)"
        case "array":
            kind = shape.inner.kind
            return f"{c_number(kind)} {name}[{shape.count}]", f"RACE_ARRAY({head}, {C_KINDS[kind[0]]})"
        case "enum":
            kind = shape.inner.kind
            return f"{c_number(kind)} {name}", f"RACE_ENUM_FIELD({head}, {C_KINDS[kind[0]]}, {shape.name}_PARTS)"
        case "decimal":
            return f"{c_number(shape.inner.kind)} {name}", f"RACE_DECIMAL({head}, {shape.count})"
        case "chars":
            return f"char {name}[{shape.count}]", f"RACE_STRING({head})"
        case "time" | "duration":
            return f"int64_t {name}", f"RACE_FIELD({head}, RACE_{shape.kind.upper()})"
    return f"{c_number(shape.kind)} {name}", f"RACE_FIELD({head}, {C_KINDS[shape.kind[0]]})"


def c(dice: random.Random, named: list[Shape], types: dict[int, Shape]) -> Iterator[str]:
    yield "#include <stdbool.h>\n#include <stdio.h>\n#include <race.h>"
    yield "#define TRY(call) if ((call) != RACE_OK) return puts(race_last_error()), 1"
    for shape in named:
        if shape.kind == "enum":
            variants = ", ".join(f'{{"{name}", {number}}}' for name, number in shape.variants.items())
            yield f"const race_variant {shape.name}_PARTS[] = {{ {variants} }};"
        else:
            members, fields = zip(*(c_member(shape.name, name, it) for name, it in shuffled(dice, shape)))
            yield f"typedef struct {{ {'; '.join(members)}; }} {shape.name};"
            yield f"const race_field {shape.name}_PARTS[] = {{ {', '.join(fields)} }};"
    yield "int main(int argc, char **argv) { race_logger *logger; race_log *log; race_reader *reader; race_entry entry;"
    yield "TRY(race_open(argv[argc - 1], NULL, &logger)); TRY(race_log_open(argv[1], &log)); RACE_INIT(entry);"
    for kind, it in types.items():
        yield f'TRY(RACE_DECLARE(logger, {kind}, "{it.name}", {it.name}, {it.name}_PARTS));'
        yield f"race_shape *shape{kind}; TRY(RACE_SHAPE_OF({it.name}, {it.name}_PARTS, &shape{kind}));"
    yield "TRY(race_log_read(log, NULL, &reader)); while (race_reader_next(reader, &entry) == RACE_OK) {"
    for kind, it in types.items():
        yield f"if (entry.type == {kind}) {{ {it.name} it; TRY(race_entry_read(&entry, shape{kind}, &it, sizeof it));"
        yield f"TRY(RACE_KEEP_FIELDS(it, {it.name}_PARTS)); TRY(race_append(logger, {kind}, &it, sizeof it)); }}"
    yield "} TRY(race_close(logger)); }"
