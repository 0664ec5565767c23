"""LUMINA's findings, as tests that any model's results can support or contradict."""

import re
from pathlib import PurePath

from rungwise.benchmarks.lumina.metrics import STEP_ACCURACY, SUCCESS
from rungwise.benchmarks.lumina.oracles import UNAIDED
from rungwise.core.claims import Cell, Claim, Difference, Precondition, Threshold, Trend
from rungwise.core.model import Model
from rungwise.core.results import Result
from rungwise.language.models import settings_of

# In the paper, pruning helps at 4 and 8 billion parameters, and hurts at 14 and 32.
_SMALL_BILLIONS, _LARGE_BILLIONS = 9, 12
# Such as 8B, 0.5b, 8x7B or 135M. The `1M` of a long context has too few digits.
_SIZE = re.compile(r"(?<![a-z\d.])(?:(\d+)x)?(?:(\d+(?:\.\d+)?)b|(\d{2,3})m)(?![a-z\d])")


def billion_parameters(model: Model) -> float | None:
    """The model's size, as declared or else from its name."""
    if declared := settings_of(model).billion_parameters:
        return declared
    if size := _SIZE.search(PurePath(model.name).name.lower()):
        experts, billions, millions = size.groups()
        return int(experts or 1) * (float(billions) if billions else int(millions) / 1000)
    return None


def _is_small(result: Result) -> bool:
    size = billion_parameters(result.model)
    return size is not None and size <= _SMALL_BILLIONS


def _is_large(result: Result) -> bool:
    return (billion_parameters(result.model) or 0) >= _LARGE_BILLIONS


def _size_is(phrase: str) -> str:
    return f"the model has {phrase} billion parameters, by its name or model.billion_parameters"


_SUCCESS_FALLS = Trend("falls", of=Cell(condition=UNAIDED, metric=SUCCESS.name))
_KEPT, _PRUNED = Cell(condition="state"), Cell(condition="state+pruning")

CLAIMS = (
    Claim(
        name="success-collapses",
        statement="Without oracles, success falls as the horizon grows.",
        published="to near 0 at long horizons, for Qwen3-8B and -32B",
        test=_SUCCESS_FALLS,
    ),
    Claim(
        name="step-accuracy-stays-high",
        statement="While success collapses, at least 60% of the steps are optimal.",
        published="above 60% even where success is near 0",
        metric=STEP_ACCURACY.name,
        test=Threshold(Cell(condition=UNAIDED), at_least=0.6),
        preconditions=(Precondition("success falls with the horizon", _SUCCESS_FALLS),),
    ),
    Claim(
        name="planning-helps",
        statement="The planning oracle raises success.",
        published="a gain that hardly depends on size, from Qwen3-4B to -32B",
        test=Difference(higher=Cell(condition="planning"), lower=Cell(condition=UNAIDED)),
    ),
    Claim(
        name="pruning-helps-small-models",
        statement="Given the state, a small model does better without its history.",
        published="a gain for Qwen3-4B and -8B",
        test=Difference(higher=_PRUNED, lower=_KEPT),
        preconditions=(Precondition(_size_is(f"at most {_SMALL_BILLIONS}"), _is_small),),
    ),
    Claim(
        name="pruning-hurts-large-models",
        statement="Given the state, a large model does worse without its history.",
        published="a loss for Qwen3-14B and -32B",
        test=Difference(higher=_KEPT, lower=_PRUNED),
        preconditions=(Precondition(_size_is(f"at least {_LARGE_BILLIONS}"), _is_large),),
    ),
)
