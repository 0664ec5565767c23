"""How problems are read and asked. A model's own sampling settings are laid over these."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from rungwise.benchmarks.harp.conditions import Condition, Format
from rungwise.core.settings import Settings, UserPath
from rungwise.language import Sampling


class HarpSettings(Settings):
    columns: dict[str, str] = Field(default_factory=dict)
    """The column of each field that has an unusual name, as in `columns.answer=result`."""
    conditions: tuple[Format, ...] = ()
    """Any of short-answer, options, options-dot, options-printed and options-hidden. By default
    short-answer, or options for a multiple-choice file."""
    shuffles: int = Field(0, ge=0, le=20)
    """Ask this many more times with options, none of which keeps its letter."""
    shots: tuple[NonNegativeInt, ...] = Field((0,), min_length=1)
    """Worked examples before each problem. `0,4` compares none with four."""
    examples: UserPath = None
    """A problem file to draw the examples from. By default the set's other problems."""
    examples_match: Literal["any", "level", "subject"] = "any"
    """What the examples have in common with the problem."""
    samples: int = Field(1, ge=1, le=1024)
    """Responses to each problem. More than one gives pass@k and maj@k."""
    temperature: float | None = Field(None, ge=0)
    """By default 0 for one sample, and for several 1 with top-p 0.95, as in the paper."""
    max_tokens: PositiveInt = 2048
    """The output cap. A response that reaches it is wrong; raise it for reasoning models."""
    instruction: str | None = None
    """Replaces the sentence after each problem, which asks for steps and a final answer."""
    overlap_with: UserPath = None
    """A second problem file, such as a training set, in which to look for these problems."""

    @model_validator(mode="after")
    def _samples_can_differ(self) -> "HarpSettings":
        if self.samples > 1 and self.temperature == 0:
            raise ValueError("at temperature 0 all the samples are alike. Raise it, or take one.")
        return self

    @property
    def sampling(self) -> Sampling:
        several = self.samples > 1
        return Sampling(
            max_tokens=self.max_tokens,
            temperature=float(several) if self.temperature is None else self.temperature,
            top_p=0.95 if several else 1.0,
        )

    def conditions_for(self, usual: Format) -> list[Condition]:
        """Every condition of the run, for problems that are usually asked as `usual`.

        The first gives the headline score, so the plain short answer leads if it is among them.
        """
        ways = [(name, 0) for name in dict.fromkeys(self.conditions or [usual])]
        ways += [("options", shuffle) for shuffle in range(1, self.shuffles + 1)]
        conditions = [Condition(*way, shots) for shots in dict.fromkeys(self.shots) for way in ways]
        return sorted(conditions, key=lambda condition: condition != Condition())
