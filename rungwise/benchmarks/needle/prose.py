"""Generated English: filler, and the pieces of writing in a made-up chat. None has a digit."""

from collections.abc import Iterator
from random import Random


def _words(text: str) -> list[str]:
    return [" ".join(word.split()) for word in text.split(",")]


CITIES = _words("""
    Abuja, Accra, Adelaide, Algiers, Amman, Ankara, Antwerp, Athens, Auckland, Baku, Bamako,
    Bangkok, Basel, Beirut, Belfast, Belgrade, Bergen, Berlin, Bilbao, Bologna, Bordeaux, Boston,
    Brisbane, Bristol, Budapest, Busan, Cairo, Calgary, Caracas, Cardiff, Chennai, Chicago,
    Colombo, Dakar, Dallas, Delhi, Denver, Dhaka, Doha, Dresden, Dublin, Durban, Geneva, Genoa,
    Glasgow, Graz, Hamburg, Hanoi, Harare, Havana, Helsinki, Houston, Istanbul, Jaipur, Jakarta,
    Kampala, Karachi, Kigali, Kyoto, Lagos, Lahore, Leipzig, Lima, Lisbon, Luanda, Lusaka, Lyon,
    Madrid, Manila, Maputo, Milan, Montreal, Mumbai, Munich, Muscat, Nairobi, Naples, Osaka, Oslo,
    Ottawa, Palermo, Perth, Porto, Prague, Quito, Rabat, Riga, Santiago, Seattle, Seoul, Seville,
    Sofia, Sydney, Taipei, Tallinn, Tbilisi, Toronto, Tunis, Turin, Utrecht, Valencia, Vienna,
    Vilnius, Warsaw, Zagreb, Zurich""")
FORMS = _words("poem, story, letter, riddle, diary entry, postcard, speech, song, fable, report")
# The two requests that are asked about take their topics from the second list, and no other does.
TOPICS = _words("""
    rivers, bridges, bicycles, gardens, kitchens, trains, forests, markets, islands, libraries,
    clocks, harbours, orchards, lanterns, meadows, boots, kites, windmills, maps, ladders""")
RARE_TOPICS = _words("penguins, volcanoes, comets, violins, glaciers, octopuses, tigers, robots")

_PEOPLE = _words("""
    the baker, a young teacher, the ferryman, an old sailor, the gardener, our neighbour,
    the carpenter, a tired nurse, the mayor, a travelling musician, the shepherd, her cousin,
    the librarian, a curious child, the tailor, his grandmother, the beekeeper, a quiet student,
    the innkeeper, a retired judge, the potter, their landlord, the miller, a visiting doctor""")
_DEEDS = _words("""
    mended, painted, carried, borrowed, sold, measured, polished, lost, found, wrapped, sketched,
    moved, inspected, described, bought, hid, washed, admired, forgot, delivered, weighed, kept""")
_LOOKS = _words("""
    wooden, heavy, cracked, narrow, faded, small, dusty, bright, crooked, plain, green, damp,
    spare, costly, round, rusty, smooth, striped, second-hand, home-made""")
_THINGS = _words("""
    basket, gate, kettle, blanket, cart, mirror, bench, saddle, barrel, notebook, chair, lamp, rope,
    coat, bell, crate, shelf, bucket, carpet, oar, sign, jar, drum, chest, umbrella, wheel""")
_PLACES = _words("""
    behind the mill, near the station, in the courtyard, by the canal, at the top of the hill,
    under the old oak, outside the school, in the cellar, across the square, along the coast road,
    beside the well, at the edge of the wood, in the workshop, on the quay, past the chapel""")
_TIMES = _words("""
    before dawn, after the storm, late in the autumn, on market day, during the harvest, at dusk,
    the next morning, in the first week of spring, after supper, one grey afternoon, that winter""")
_EVENTS = _words("""
    the rain had stopped, the road was closed, the tide came in, the guests were late,
    the wind turned cold, the shops were shut, the bread was rising, the fog had lifted,
    the river ran high, the town was asleep, the fair was over, the fields lay bare""")
_SENTENCES = (
    "{person} {deed} the {look} {thing} {place}.",
    "{time}, {person} {deed} the {thing} {place}.",
    "because {event}, {person} {deed} the {look} {thing}.",
    "{person} said that {event}, and {deed} the {thing} {time}.",
    "the {look} {thing} stood {place} until {event}.",
    "nobody knew why {person} had waited {place} {time}.",
    "when {event}, the {thing} {place} looked {look}.",
    "{time} {event}, so {person} stayed {place}.",
)
_ABOUT = (
    "{person} dreamt of {topic} {time}.",
    "there were {look} {topic} {place}.",
    "when {event}, all the talk {place} was of {topic}.",
    "{time}, {person} read about {look} {topic}.",
)
_SENTENCES_IN_A_PARAGRAPH = 6


def filler(rng: Random) -> Iterator[str]:
    """Sentences without end, each after its space or paragraph break."""
    while True:
        gap = "\n\n" if rng.random() < 1 / _SENTENCES_IN_A_PARAGRAPH else " "
        yield gap + _filled(rng.choice(_SENTENCES), rng)


def writing(topic: str, rng: Random) -> str:
    """Three sentences, of which one is on the topic."""
    patterns = [rng.choice(_ABOUT), *rng.sample(_SENTENCES, 2)]
    return " ".join(_filled(pattern, rng, topic) for pattern in rng.sample(patterns, len(patterns)))


def _filled(pattern: str, rng: Random, topic: str = "") -> str:
    sentence = pattern.format(
        topic=topic,
        person=rng.choice(_PEOPLE),
        deed=rng.choice(_DEEDS),
        look=rng.choice(_LOOKS),
        thing=rng.choice(_THINGS),
        place=rng.choice(_PLACES),
        time=rng.choice(_TIMES),
        event=rng.choice(_EVENTS),
    )
    return sentence[0].upper() + sentence[1:]
