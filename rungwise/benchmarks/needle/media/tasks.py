"""The items of the video and audio needles, and how a reply is scored."""

import math
import re
from collections.abc import Iterator
from itertools import count, islice, product
from random import Random

from pydantic import BaseModel

from rungwise.benchmarks.needle.scoring import ACCURACY
from rungwise.benchmarks.needle.settings import NeedleSettings
from rungwise.core.store.fingerprint import seed_from
from rungwise.language import Item, Outcome
from rungwise.language.local.transcriber import PIECE_S

# The report's word is always "needle". Drawing it from a list keeps a model from knowing it. None
# of these sounds like another English word, or is in the generated filler.
WORDS = tuple(
    """banana button camera candle castle chicken cinnamon diamond dolphin dragon elephant giraffe
    guitar hammer helicopter jacket kangaroo lemon magnet monkey mountain needle orange
    pencil pepper piano planet potato rabbit rocket spider tomato turtle window
    wizard""".split()  # noqa: SIM905
)
NO_WORD = "none"
# An item starts at one of the first clips, so that items differ and still share most of them.
_START_CLIPS = {"video": 16, "audio": 4}
CLIP_S = {"video": 1, "audio": PIECE_S}
QUESTIONS = {
    "video": "These are the frames of a video, one for each second. What is the secret word? "
    f'If no frame shows one, answer "{NO_WORD}".',
    "audio": f'What is the secret keyword in this recording? If it has none, answer "{NO_WORD}".',
}
_SAYS_NONE = re.compile(
    r"\b(?:none|no (?:secret|such|key ?word|word|frame|text|mention)|cannot|unable"
    r"|not (?:\w+ )?(?:show|give|mention|contain|have|include|state|provide|present|visible))|n't\b"
)
# A reply that opens like this gives no word, even if it goes on to describe a window or a camera.
_DENIES = re.compile(r"\W*(?:none|no|there(?: is|'s) no)\b")
# The word that a reply offers as the secret one: `the keyword is "lemon"`, `word: **lemon**`.
_OFFERS = re.compile(
    r"word\b[^.\"*]{0,60}?(?:\b(?:is|was|be)\b|:)[\s:,]*[\"'*`]+(\w+)"
    r"|secret (?:key ?)?word is (\w+)(?<!ed)(?<!absent)(?<!missing)(?<!unknown)(?<!shown) ?[.,;]"
)


class MediaSpec(BaseModel):
    """All of a prompt but its filler."""

    task: str
    length_s: int
    start: int  # the clip of the filler with which it begins
    depth: float | None  # from 0 to 1
    word: str | None

    @staticmethod
    def of(item: Item) -> "MediaSpec":
        return MediaSpec.model_validate(item.data)


def items_of(settings: NeedleSettings, filler: str) -> Iterator[Item]:
    """`filler` names the video or audio. An item depends on its id alone."""
    modality = settings.modality
    for task, length in product(dict.fromkeys(settings.tasks), sorted(set(settings.lengths))):
        depths = sorted(set(settings.depths)) if task == "single" else [None]
        for depth in depths:
            for id_, spec in islice(_repeats(modality, task, length, depth), settings.repeats):
                outline = [f"[{length:,} seconds of {filler}, from clip {spec.start + 1}]"]
                if spec.word:
                    outline.append(f"[at a depth of {depth}%] {needle_text(modality, spec.word)}")
                yield Item(
                    id=id_,
                    text="\n".join([*outline, "", QUESTIONS[modality]]),
                    answer=spec.word or NO_WORD,
                    rung=length,
                    factors={} if depth is None else {"depth": str(depth)},
                    data=spec.model_dump(mode="json"),
                )


def _repeats(
    modality: str, task: str, length_s: int, depth: int | None
) -> Iterator[tuple[str, MediaSpec]]:
    """One cell's items with their ids. No two are alike, as intervals count each as independent."""
    taken = set[tuple[int, str | None]]()
    for repeat in count():
        parts = (modality, task, length_s, depth, repeat)
        id_ = "-".join(str(part) for part in parts if part is not None)
        rng, starts = Random(seed_from(id_)), max(_START_CLIPS[modality], repeat + 1)
        while len(taken) == repeat:
            start, word = rng.randrange(starts), None if depth is None else rng.choice(WORDS)
            taken.add((start, word))
        share = None if depth is None else depth / 100
        yield id_, MediaSpec(task=task, length_s=length_s, start=start, depth=share, word=word)


def clips_needed(settings: NeedleSettings) -> int:
    """How many clips of filler the longest prompt with the latest start covers."""
    starts = max(_START_CLIPS[settings.modality], settings.repeats)
    return math.ceil(max(settings.lengths) / CLIP_S[settings.modality]) + starts - 1


def needle_text(modality: str, word: str) -> str:
    if modality == "video":
        return f'The secret word is "{word}"'
    # Without the pauses, the voice runs the words together into "the secret key where this".
    return f'The secret keyword, is, "{word}".'


def score_reply(spec: MediaSpec, reply: str) -> Outcome:
    reply = reply.lower().translate(str.maketrans("‘’“”", "''\"\""))
    offered = {quoted or bare for quoted, bare in _OFFERS.findall(reply)} - {NO_WORD}
    named = [word for word in WORDS if re.search(rf"\b{word}(?:e?s)?\b", reply)]
    if _DENIES.match(reply) and not offered:
        named = []
    if spec.word is None:
        says_none = bool(_SAYS_NONE.search(reply)) and not offered
        return Outcome({ACCURACY.name: says_none}, " ".join(named) or None)
    found = spec.word in named
    metrics = {ACCURACY.name: found, "found": found, "named": len(named)}
    return Outcome(metrics, " ".join(named) or None)
