"""Random shapes and values. They are stored as docs/format.md says, by code that shares nothing with RACE."""

import base64
import datetime
import random
import struct
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

NUMBERS = dict(zip(["bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64"], "?bBhHiIqQfd"))
INTEGERS = [kind for kind in NUMBERS if kind[0] in "iu"]
NANOSECONDS = {"count": "i64", "numerator": 1, "denominator": 10**9}


@dataclass
class Shape:
    kind: str
    # The name of a record or an enum.
    name: str = ""
    # A record's fields; or under "", an element, or the integer of an enum or a decimal.
    parts: dict[str, "Shape"] = field(default_factory=dict)
    # An array's length, or a decimal's scale.
    count: int = 0
    variants: dict[str, int] = field(default_factory=dict)

    @property
    def inner(self) -> "Shape":
        return self.parts[""]


def any_integer(dice: random.Random, kind: str) -> int:
    bits = int(kind[1:])
    least = -(1 << bits - 1) if kind[0] == "i" else 0
    return least + dice.choice([0, (1 << bits) - 1, -least, dice.getrandbits(bits)])


class Maker:
    """Makes shapes, and keeps the named ones in an order in which they can be defined."""

    def __init__(self, dice: random.Random) -> None:
        self.dice = dice
        self.named: list[Shape] = []

    def keep(self, shape: Shape) -> Shape:
        shape.name = f"T{len(self.named)}"
        self.named.append(shape)
        return shape

    def record(self, depth: int, for_c: bool) -> Shape:
        fields = {f"f{index}": self.shape(depth - 1, for_c) for index in range(self.dice.randint(1, 6))}
        return self.keep(Shape("record", parts=fields))

    def shape(self, depth: int, for_c: bool) -> Shape:
        dice = self.dice
        kinds = ["number", "number", "enum", "decimal", "time", "duration", "chars"] + ([] if for_c else ["text", "bytes"])
        if depth > 0:
            kinds += 2 * (["record", "array"] + ([] if for_c else ["list", "list", "optional"]))
        match kind := dice.choice(kinds):
            case "number":
                return Shape(dice.choice(list(NUMBERS)))
            case "enum":
                number = dice.choice(INTEGERS[:6])
                values = sorted({any_integer(dice, number) for _ in range(4)})
                variants = {f"V{len(self.named)}x{index}": value for index, value in enumerate(values)}
                return self.keep(Shape(kind, parts={"": Shape(number)}, variants=variants))
            case "decimal":
                return Shape(kind, parts={"": Shape(dice.choice(["i16", "i32", "i64"]))}, count=dice.randrange(12))
            case "chars":
                return Shape(kind, count=dice.randint(1, 9))
            case "record":
                return self.record(depth, for_c)
            case "array" if for_c:
                element = dice.choice([self.record(depth, for_c), Shape(dice.choice(list(NUMBERS)))])
                return Shape(kind, parts={"": element}, count=dice.randint(1, 3))
            case "array" | "list" | "optional":
                inner = self.shape(depth - 1, for_c)
                is_bytes = (kind, inner.kind) == ("list", "u8")
                return Shape("bytes") if is_bytes else Shape(kind, parts={"": inner}, count=dice.randint(1, 3))
        return Shape(kind)


def declared(shape: Shape) -> Any:
    """The shape as it stands in a declaration's JSON."""
    match shape.kind:
        case "record":
            return {"record": {"fields": [{"name": name, "shape": declared(it)} for name, it in shape.parts.items()]}}
        case "enum":
            variants = [{"name": name, "number": number} for name, number in shape.variants.items()]
            return {"enum": {"number": shape.inner.kind, "variants": variants}}
        case "decimal":
            return {"decimal": {"units": shape.inner.kind, "scale": shape.count}}
        case "time" | "duration":
            return {shape.kind: NANOSECONDS}
        case "chars":
            return {"array": ["char", shape.count]}
        case "array":
            return {"array": [declared(shape.inner), shape.count]}
        case "list" | "optional":
            return {shape.kind: declared(shape.inner)}
    return shape.kind


def any_value(dice: random.Random, shape: Shape) -> tuple[bytes, Any]:
    """A value as it is stored, and as it is meant. A time is its nanoseconds."""

    def counted(count: int, stored: bytes) -> bytes:
        return struct.pack("<I", count) + stored

    def number(kind: str, value: float) -> bytes:
        return struct.pack(f"<{NUMBERS[kind]}", value)

    match shape.kind:
        case "record":
            fields = {name: any_value(dice, it) for name, it in shape.parts.items()}
            return b"".join(stored for stored, _ in fields.values()), {name: it[1] for name, it in fields.items()}
        case "array" | "list":
            count = shape.count if shape.kind == "array" else dice.randrange(4)
            elements = [any_value(dice, shape.inner) for _ in range(count)]
            stored = b"".join(stored for stored, _ in elements)
            return stored if shape.kind == "array" else counted(count, stored), [value for _, value in elements]
        case "optional":
            stored, value = any_value(dice, shape.inner)
            return dice.choice([(b"\0", None), (b"\1" + stored, [value] if shape.inner.kind == "optional" else value)])
        case "enum":
            name = dice.choice(list(shape.variants))
            return number(shape.inner.kind, shape.variants[name]), name
        case "decimal":
            stored, units = any_value(dice, shape.inner)
            return stored, Decimal(units).scaleb(-shape.count)
        case "time" | "duration":
            nanoseconds = dice.getrandbits(dice.randrange(62)) * (dice.choice([-1, 1]) if shape.kind == "time" else 1)
            return number("i64", nanoseconds), nanoseconds
        case "text":
            text = "".join(dice.choices('a "\\\n\0ß€🦀', k=dice.choice([0, 3, 8, 400])))
            return counted(len(text.encode()), text.encode()), text
        case "chars":
            text = "".join(dice.choices('aZ "\n', k=dice.randint(0, shape.count)))
            return text.encode().ljust(shape.count, b"\0"), text
        case "bytes":
            raw = dice.randbytes(dice.randrange(9))
            return counted(len(raw), raw), raw
        case "bool" | "f32" | "f64":
            exact = dice.random() < 0.5 if shape.kind == "bool" else dice.randint(-9999, 9999) / 8
            return number(shape.kind, exact), exact
    integer = any_integer(dice, shape.kind)
    return number(shape.kind, integer), integer


def meant(shape: Shape, shown: Any) -> Any:
    """What a value from JSON or from Arrow means, to compare with that of `any_value`."""
    match shape.kind, shown:
        case _, None:
            return None
        case "record", dict():
            return {name: meant(shape.parts[name], value) for name, value in shown.items()}
        case "optional", _ if shape.inner.kind != "optional":
            return meant(shape.inner, shown)
        case "optional" | "array" | "list", list():
            return [meant(shape.inner, element) for element in shown]
        case "bytes", str():
            return base64.b64decode(shown)
        case "time", str():
            seconds = datetime.datetime.fromisoformat(shown[:19] + "+00:00").timestamp()
            return int(seconds) * 10**9 + int(shown[20:29])
        case "time", _:
            return shown.value
    return shown
