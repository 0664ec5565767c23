"""Short, distinct words, for a list's items and a tree's values."""

from random import Random

_WORDS = """
    apple arm bag ball bear bed bell bird boat book box bread cake car cat chair city coat corn cow
    cup desk dog door egg farm fish flag fox frog gold hat hill horse house ice key king lake lamp
    leaf lion milk moon nest oil pen pig rain ring road rock rose salt sand ship shoe snow star sun
    tea wall wind wolf
""".split()  # noqa: SIM905


def distinct_words(rng: Random, count: int) -> list[str]:
    """Numbered ones, such as `fox2`, join only where the plain ones are too few."""
    rounds = range(-(-count // len(_WORDS)))
    return rng.sample([f"{word}{n + 1 if n else ''}" for n in rounds for word in _WORDS], count)
