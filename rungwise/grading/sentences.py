"""Splits prose into sentences, and finds the stretches of mathematics in a sentence."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rungwise.grading.english import FUNCTION_WORDS, QUALIFIERS, words
from rungwise.grading.spoken import to_symbols
from rungwise.grading.tokens import FUNCTIONS, NAMED_SIGNS, ROMAN
from rungwise.grading.units import is_measure

# In "costs $5 and $6" the dollars are money: the second has a digit after it.
_MATHS = r"""\$\$[^$]{1,5000}\$\$
    |\\\[(?:[^\\]|\\[^][]|\\\[(?<=\\\\\[)){1,5000}+\\\]
    |\\\((?:[^\\]|\\[^()]){1,5000}+\\\)
    |\\begin\{(?:[^\\]|\\(?!end|begin).){1,5000}+\\end\{[a-z*]{1,12}\}
    |\$(?!\d[\d,.]{0,20}+(?:\ [a-z]{2}|\.\ |(?<=\.)\ ))(?:[^$\\\n]|\\.){1,5000}+\$(?!\d)
    |\\\$"""
_SENTENCE_PART = re.compile(
    rf"""(?P<maths>{_MATHS})
    |(?i:\b(?:[ap]\.m|i\.e|e\.g|approx|sq|vs|mrs?|dr)\.(?!\s+(?-i:[A-Z][a-z ])))
    |\.\.\.
    |(?P<stop>(?:[.?]|(?<![\d)!a-z])!|(?<=[a-z]{{2}})!)[*_"']{{0,3}}(?=\s|$)|[。\n]|(?<=\d)!(?=\ [A-Z]))""",
    re.X | re.S,
)
_ENDS_INSIDE = re.compile(r"(?<![.t])\.\s*(?:\$+|\\[\])])$")
_RUNS_ON = re.compile(r"(?:[:=]|\b(?:is|are|be|equals|get|and|or))[*\s]*$")
_CHUNK = re.compile(rf"[\u3040-\u9fff，：]+|(?:{_MATHS}|[^\s\u3040-\u9fff，：])+", re.X | re.S)
_WORD = re.compile(r"[(\[]?([^\W\d_²³πθℝ¼-¾⁰-₟⅐-⅞]+(?:['’.-][a-z]+)*)[)\]]?|[：，]")
_OPERATORS = frozenset(
    [
        "+",
        "-",
        "*",
        "/",
        "=",
        "^",
        "**",
        "×",
        "·",
        "÷",
        "−",
        "<",
        ">",
        "<=",
        ">=",
        "≤",
        "≥",
        "≠",
        "≈",
        "±",
        "∪",
    ]
)
_DECORATION = '*_`"“”'
_AMBIGUOUS_NAMES = words("min max floor ceiling comb factorial binomial union log")
_MAX_NOUNS = 4


@dataclass(slots=True)
class Mention:
    """A stretch of mathematics, with the nouns that follow it: `3/4 cups`."""

    before: str  # the words since the previous mention, in lower case, with their punctuation
    text: str
    bold: bool


@dataclass(frozen=True, slots=True)
class Sentence:
    mentions: list[Mention]
    after: str  # the words after the last mention


def sentences(text: str) -> Iterator[tuple[str, int]]:
    """Each sentence, with the position where the next begins."""
    start = 0
    for match in _SENTENCE_PART.finditer(text):
        stop = match["stop"] or (match["maths"] and _ENDS_INSIDE.search(match["maths"][-12:]))
        end = match.end()
        if not stop or (stop == "\n" and _RUNS_ON.search(text[max(start, end - 12) : end])):
            continue
        if sentence := text[start:end].strip():
            yield sentence, end
        start = end
    if sentence := text[start:].strip():
        yield sentence, len(text)


def scan(sentence: str) -> Sentence:
    chunks = _CHUNK.findall(to_symbols(sentence))
    cores = [_core(chunk) for chunk in chunks]
    mentions: list[Mention] = []
    gap: list[str] = []
    depth = nouns = 0
    bold = is_open = False
    for i, (chunk, (core, mark)) in enumerate(zip(chunks, cores, strict=True)):
        previous = cores[i - 1][0] if i else ""
        following = cores[i + 1][0] if i + 1 < len(cores) and not mark else ""
        bold = bold or (chunk.startswith("**") and chunk != "**")
        if not core:
            pass
        elif is_open and depth > 0:
            mentions[-1].text += " " + core
        elif _is_maths(core, previous, following) and not (
            is_open and _is_aside(mentions[-1].text, core)
        ):
            if is_open:
                mentions[-1].text += " " + core
            else:
                mentions.append(Mention(" ".join(gap), core, bold))
            gap, nouns, depth, is_open = [], 0, 0, True
        elif is_open and nouns < _MAX_NOUNS and _is_noun(core, following):
            mentions[-1].text += " " + core
            nouns += 1
        elif core[0] == "(" and not _WORD.fullmatch(core):
            mentions.append(Mention(" ".join([*gap, "("]), core[1:], bold))
            gap, depth, is_open = [], 0, False
        else:
            gap.append(core.lower())
            is_open = False
        if is_open:
            depth += sum(map(core.count, "([{")) - sum(map(core.count, ")]}"))
        if mark and is_open and depth > 0:
            mentions[-1].text += mark
        elif mark:
            gap.append(mark)
            is_open = False
        bold = bold and not chunk.rstrip(".,!").endswith("**")
    return Sentence(mentions, " ".join(gap))


def _core(chunk: str) -> tuple[str, str]:
    """A chunk without its emphasis, and the punctuation that follows it."""
    if chunk in _OPERATORS or chunk.endswith("..."):
        return chunk, ""
    core = chunk.rstrip(_DECORATION)
    mark = core[-1:] if core.endswith(tuple(".,;:?。")) else ""
    if core.endswith("!") and (core[-2:-1] in "*$" or core[-3:-1].isalpha()):
        mark = "!"
    return core[: len(core) - len(mark)].strip(_DECORATION), mark


def _is_maths(core: str, previous: str, following: str) -> bool:
    if core in ("-", "–", "—"):  # a minus sign, or a dash before a remark
        return core != "—" and not (
            following.isalpha() and len(following) > 2 and following not in FUNCTIONS
        )
    word = _WORD.fullmatch(core)
    if not word:
        return any(map(str.isalnum, core)) or not set(core).isdisjoint(
            "+*/=^×·÷−<>≤≥≠≈±∪∩∅∞√%°()[]{}|\\∈$:"
        )
    name = word[1]
    if not name or "\u3040" <= name[0] <= "\u9fff":
        return False
    if following in _OPERATORS - {"-"} or previous in _OPERATORS - {"-", "="}:
        return True
    if core in ("a", "A", "I") and following.isalpha() and len(following) > 1:
        # "A because ..." names an option; "A total of ..." and "I think" do not.
        return (
            core != "a"
            and following in FUNCTION_WORDS
            and (core == "A" or following in ("and", "is"))
        ) or following in ("or", "and", "only")
    if name.lower() in NAMED_SIGNS or name in FUNCTIONS:
        return name not in _AMBIGUOUS_NAMES or following[:1].isdigit()
    return (
        len(name) == 1
        or bool(ROMAN.fullmatch(name))
        or (previous in _OPERATORS and len(name) < 4 and name not in FUNCTION_WORDS)
    )


def _is_aside(so_far: str, core: str) -> bool:
    """Whether a bracket after a number opens a remark, as in `12 (3 × 4)`, or a factor."""
    return (
        core[0] == "("
        and bool(re.search(r"(?:[\d$%°]|\\\)|[a-z]{3})$", so_far))
        and core[1:].lstrip("(")[:1] not in tuple("abcnxyz\\")
        and so_far.rsplit(" ", 1)[-1] not in FUNCTIONS
    )


def _is_noun(core: str, following: str) -> bool:
    word = core.lower()
    if word == "in":
        return not following
    if word == "per":
        return is_measure(following)
    return (
        word[0].isalpha()
        and word[0].isascii()
        and word not in FUNCTION_WORDS
        and word not in QUALIFIERS
    )
