"""Every object has a name such as "tall blue mug": a build (optional), a colour and a kind."""

from collections.abc import Callable
from functools import cache, partial

from rungwise.benchmarks.imitator.world import fixtures, items, mechanisms
from rungwise.benchmarks.imitator.world.objects import ObjectSpec
from rungwise.core.errors import UsageError, suggest
from rungwise.sim.parts import Triple

# How each build scales a kind's width and height. Only novel substitutes are small or large.
BUILDS = {"tall": (0.88, 1.35), "squat": (1.15, 0.75), "small": (0.8, 0.85), "large": (1.2, 1.2)}
COLOURS: dict[str, Triple] = {
    "red": (0.95, 0.08, 0.08),
    "orange": (1, 0.45, 0),
    "yellow": (1, 0.95, 0),
    "lime": (0.55, 1, 0.1),
    "green": (0.05, 0.65, 0.15),
    "cyan": (0, 0.85, 0.9),
    "blue": (0.1, 0.25, 1),
    "purple": (0.55, 0.1, 0.85),
    "pink": (1, 0.3, 0.75),
    "brown": (0.4, 0.2, 0.06),
    "black": (0.15, 0.15, 0.18),
    "grey": (0.42, 0.47, 0.55),
    "white": (1, 1, 1),
}

_CAN = ((1, 0), (1, 1), (0, 1))
_BALL = ((0.5, 0), (1.05, 0.3), (1.05, 0.7), (0.5, 1), (0, 1))
_BOTTLE = ((1, 0), (1, 0.75), (0.55, 0.88), (0.55, 1), (0, 1))
_CUP = ((0.85, 0), (1.05, 1), (0.85, 1), (0.7, 0.3), (0, 0.3))
_DISC = ((0.9, 0), (1.1, 1), (0, 1))

_box = items.item
_can, _ball = partial(items.item, profile=_CAN), partial(items.item, profile=_BALL)
_shafted = partial(items.item, profile=_BALL, hold="shaft")
_barred, _handled = partial(items.item, hold="crossbar"), partial(items.item, hold="handle")
_bowl, _disc = partial(fixtures.vessel, is_round=True), partial(fixtures.surface, profile=_DISC)

# A form, then its half depth, half width and height in millimetres, for the kinds that share them.
_FORMS: list[tuple[Callable[[Triple, Triple], ObjectSpec], Triple, str]] = [
    (_ball, (20, 20, 40), "apple, tomato, ball, peach, fruit"),
    (_can, (24, 24, 32), "burger, cap"),
    (_can, (18, 18, 50), "pill bottle, tin"),
    (_can, (20, 20, 70), "chip tube"),
    (_box, (19, 19, 38), "cube, snack"),
    (_box, (20, 20, 64), "carton"),
    (_box, (40, 14, 26), "remote, fork, table knife"),
    (_box, (28, 13, 26), "banana"),
    (_box, (34, 21, 26), "book, magazine, file, cloth, sponge, shoe"),
    (_box, (22, 22, 22), "pill pack"),
    (_box, (16, 46, 28), "baguette, binder, roll, tube, pencil case, sandal"),
    (partial(items.item, hold="rim"), (48, 48, 28), "dish"),
    (partial(items.item, profile=_CUP), (20, 20, 48), "cup"),
    (partial(items.mug, profile=_CUP), (20, 20, 52), "mug"),
    (partial(items.mug, profile=_CUP, hold="crossbar"), (20, 20, 44), "pail"),
    (_shafted, (15, 15, 22), "spoon, brush, pestle, screwdriver"),
    (partial(_shafted, profile=None), (32, 9, 24), "knife"),
    (partial(_shafted, profile=_DISC), (42, 42, 8), "lid"),
    (partial(_barred, profile=_BALL), (16, 16, 26), "whisk, masher, socket key, scoop, stopper"),
    (_barred, (26, 18, 22), "chopper, squeegee, caddy"),
    (partial(_barred, profile=_DISC), (42, 42, 8), "cloche"),
    (partial(_barred, profile=_CUP), (46, 46, 16), "cake stand"),
    (partial(_handled, profile=_CUP), (44, 44, 26), "pan"),
    (partial(_handled, profile=_BALL), (16, 16, 24), "ladle"),
    (_handled, (22, 20, 20), "scrubber"),
    (partial(items.spouted, profile=_BALL), (24, 24, 56), "kettle, jug"),
    (partial(items.spouted, profile=_CAN, hold="crossbar"), (24, 24, 40), "watering can"),
    (partial(items.spouted, profile=_BALL, hold="crossbar"), (26, 26, 36), "teapot"),
    (partial(items.unspouted, profile=_BOTTLE), (19, 19, 76), "bottle"),
    (partial(items.unspouted, profile=_CUP), (19, 19, 58), "beaker"),
    (items.hand_scanner, (20, 18, 52), "scanner"),
    (partial(fixtures.desk_scanner, beam_m=(0, 0, 0.1)), (45, 45, 25), "desk scanner"),
    (partial(fixtures.desk_scanner, beam_m=(0, 0.11, 0.07)), (35, 20, 90), "kiosk"),
    (fixtures.vessel, (65, 62, 36), "box, basket, bin"),
    (_bowl, (52, 52, 40), "bowl, pot, mortar"),
    (_bowl, (38, 38, 48), "tumbler, funnel"),
    (_bowl, (24, 24, 34), "holder"),
    (_disc, (52, 52, 10), "plate"),
    (_disc, (46, 46, 36), "skillet, jar"),
    (_disc, (22, 22, 24), "screw"),
    (fixtures.surface, (55, 60, 6), "mat, tray, stain"),
    (fixtures.surface, (52, 52, 26), "scale, stand"),
    (fixtures.surface, (26, 48, 26), "carrot"),
    (fixtures.shelf, (58, 58, 56), "drying rack"),
    (fixtures.shelf, (62, 62, 88), "shelf"),
    (partial(fixtures.surface, profile=_CAN), (58, 58, 84), "pedestal"),
    (fixtures.rail, (25, 55, 96), "mug rack"),
    (partial(mechanisms.hinged_box, swing_deg=175), (50, 58, 18), "folder"),
    (partial(mechanisms.hinged_box, swing_deg=140), (44, 56, 42), "flap box"),
    (mechanisms.sliding_box, (52, 58, 40), "slide box"),
    (partial(mechanisms.sliding_box, sideways=True), (54, 52, 34), "bread bin"),
    (mechanisms.towel, (28, 19, 17), "towel"),
    (mechanisms.push_button, (48, 26, 24), "stapler"),
    (mechanisms.push_button, (36, 36, 60), "juicer"),
    (mechanisms.slide_switch, (44, 30, 36), "binding machine, blender"),
]
KINDS = {kind: (form, size) for form, size, kinds in _FORMS for kind in kinds.split(", ")}


@cache
def object_named(name: str) -> ObjectSpec:
    words = name.split()
    wider, higher = BUILDS[words.pop(0)] if words[0] in BUILDS else (1, 1)
    colour, _, kind = " ".join(words).partition(" ")
    for word, what, known in ((colour, "colour", COLOURS), (kind, "kind", KINDS)):
        if word not in known:
            raise UsageError(f"'{name}': there is no {what} '{word}'. {suggest(word, known)}")
    form, (x, y, height) = KINDS[kind]
    return form((wider * x / 1000, wider * y / 1000, higher * height / 1000), COLOURS[colour])
