"""Units: `square feet`, `km/h`, `%`, and the things that are counted, like `apples`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from rungwise.grading.english import FUNCTION_WORDS, QUALIFIERS, stem, words
from rungwise.grading.limits import UnreadableError

# Dimension and its power; then each unit's size in the dimension's base, and its spellings.
_TABLE = {
    ("length", 1): """1/1000 mm millimeter millimetre; 1/100 cm centimeter centimetre;
        1/10 dm decimeter decimetre; 1 m meter metre; 1000 km kilometer kilometre; 0.0254 in inch;
        0.3048 ft foot feet; 0.9144 yd yard; 1609.344 mi mile""",
    ("length", 2): "10000 hectare; 4046.8564224 acre",
    ("length", 3): """1/1000000 ml cc milliliter millilitre; 1/1000 l liter litre;
        0.003785411784 gal gallon; 0.000946352946 qt quart; 0.000473176473 pint;
        0.0002365882365 cup""",
    ("mass", 1): """1/1000 mg milligram; 1 g gram; 1000 kg kilogram kilo; 1000000 tonne;
        453.59237 lb lbs pound; 28.349523125 oz ounce; 907184.74 ton""",
    ("time", 1): """1/1000 ms millisecond; 1 s sec second; 60 min minute; 3600 h hr hrs hour;
        86400 day; 604800 week""",
    ("calendar", 1): "1 month; 12 yr yrs year",
    ("dollar", 1): "1 dollar usd buck; 1/100 cent",
    ("euro", 1): "1 euro eur",
    ("yen", 1): "1 yen yuan",
    ("rupee", 1): "1 rupee",
    ("degree", 1): "1 deg degree; 1/60 arcminute; 1/3600 arcsecond",
    ("radian", 1): "1 rad radian",
    ("percent", 1): "1 percent",
    ("force", 1): "1 newton",
    ("voltage", 1): "1 volt",
    ("temperature", 1): "1 kelvin",
    ("energy", 1): "1 joule; 1000 kj kilojoule",
    ("power", 1): "1 watt; 1000 kw kilowatt",
}
_MEASURES = {
    name: (dimension, power, Fraction(entry.split()[0]))
    for (dimension, power), entries in _TABLE.items()
    for entry in entries.split(";")
    for name in entry.split()[1:]
}
_ABBREVIATIONS = {"mph": "mi / h", "kph": "km / h", "kmh": "km / h", "sqft": "sq ft"}
_POWER_BEFORE = {"square": 2, "sq": 2, "cubic": 3, "cu": 3}
_RATES = {"dollar", "euro", "yen", "rupee", "percent"}
# Nouns that fit whatever is counted, and so conflict with nothing.
_VAGUE = words(
    """unit way total item people person altogether overall exactly only respectively left remain
    remaining more long different possible distinct such"""
)

_SPELLED = "meter gram second hour liter newton joule watt volt kelvin"
UNIT_LETTERS = dict(zip("mgshLNJWVK", _SPELLED.split(), strict=True))
LETTERS = words("m g s h l L")  # each is a variable as often as a unit


@dataclass(frozen=True, slots=True)
class Unit:
    dimensions: frozenset[tuple[str, int]] = frozenset()
    size: Fraction | None = Fraction(1)  # None for `square units`, which fit any area
    nouns: frozenset[str] = frozenset()
    letter: tuple[str, int] | None = None  # ("m", 2) if it could be written m^2

    def measures(self, dimension: str) -> bool:
        return (dimension, 1) in self.dimensions


NO_UNIT = Unit()


def is_measure(word: str) -> bool:
    word = stem(word)
    return word in _MEASURES or word in _ABBREVIATIONS or word in _POWER_BEFORE


def read_unit(parts: Sequence[str]) -> Unit:
    """Reads words, "/" and powers, such as ["m", "/", "s", "^2"]."""
    expanded = [p for part in parts for p in _ABBREVIATIONS.get(part.lower(), part).split()]
    dimensions: Counter[str] = Counter()
    size: Fraction | None = Fraction(1)
    nouns = set()
    sign = before = 1
    for part, following in zip(expanded, [*expanded[1:], ""], strict=False):
        word = stem(part)
        power = before * (int(following[1:]) if following.startswith("^") else 1)
        if word in ("/", "per"):
            if not dimensions or _RATES & dimensions.keys():
                break  # "$5 per hour" is five dollars
            sign = -1
        elif word in _POWER_BEFORE and following:
            before = _POWER_BEFORE[word]
        elif word in _MEASURES and not (word == "in" and following.isalpha()):
            dimension, own_power, own_size = _MEASURES[word]
            dimensions[dimension] += sign * power * own_power
            size = size and size * own_size ** (sign * power)
            before = 1
        elif word == "unit" and power > 1:
            dimensions["length"], size = power, None
        elif not (word in _VAGUE or part.lower() in FUNCTION_WORDS or word.startswith("^")):
            nouns.add(word)
    if not QUALIFIERS.isdisjoint(expanded):
        raise UnreadableError
    return Unit(frozenset(dimensions.items()), size, frozenset(nouns), _as_letter(parts))


def _as_letter(parts: Sequence[str]) -> tuple[str, int] | None:
    name, *rest = parts
    if not all(part.startswith("^") for part in rest):
        return None
    measure = _MEASURES.get(stem(name))
    letters = [name] if name in LETTERS else [k for k in "mgshL" if _MEASURES[k.lower()] == measure]
    return (letters[0], int(rest[0][1:]) if rest else 1) if letters else None


def conversion(a: Unit, b: Unit) -> Fraction | None:
    """What a number of `a` is multiplied by to become a number of `b`; None if they conflict."""
    if a.nouns and b.nouns and not (a.nouns <= b.nouns or b.nouns <= a.nouns):
        return None
    if a.dimensions and b.dimensions:
        if a.dimensions != b.dimensions:
            return None
        return a.size / b.size if a.size and b.size else Fraction(1)
    if (a.dimensions and b.nouns and not a.nouns) or (b.dimensions and a.nouns and not b.nouns):
        return None
    return Fraction(1)
