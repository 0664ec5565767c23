"""The declaration of `digits`: addition under several tokenizations of numbers."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any

from rungwise.benchmarks.digits import prompting
from rungwise.benchmarks.digits.claims import CLAIMS
from rungwise.benchmarks.digits.prompting import ADDITION, LENGTHS, SETS, TRAINING
from rungwise.benchmarks.digits.settings import PROFILES, DigitsSettings, Tokenizer
from rungwise.benchmarks.digits.stages import SPLITS, TRANSFORMERS, tokenizer_of
from rungwise.core.errors import UsageError
from rungwise.core.model import REFERENCES, Model
from rungwise.core.request import Profile
from rungwise.core.results import Result
from rungwise.core.sections import Section
from rungwise.core.settings import Settings
from rungwise.core.stage import Evaluation, Stage, Step
from rungwise.language import Attempt, Item, LanguageBenchmark, Outcome, Prompt
from rungwise.language.stages.items import ItemPrompts
from rungwise.language.stages.responses import ResponseRow

_TINY = tuple(tokenizer.value for tokenizer in Tokenizer)
_GROUPS: Mapping[str, Sequence[str]] = {"tiny": _TINY}
# Each sum of `addition` is asked in 13 ways, and each of `lengths` in two.
_LOCAL_MODEL_LIMITS = {ADDITION: 18, LENGTHS: 120}


class Digits(LanguageBenchmark[DigitsSettings, Item]):
    name = "digits"
    title = "Digits"
    description = "Does a model add better when its numbers are tokenized from the right?"
    rung_name = "digits"
    settings_type = DigitsSettings
    data_settings = ("digits", "problems")
    profiles = PROFILES
    metrics = (prompting.ACCURACY, prompting.IN_FORMAT)
    claims = CLAIMS
    named_sources = SETS
    default_models = (*_TINY, *REFERENCES)
    model_groups = _GROUPS

    def accepts(self, model: Model) -> bool:
        return model.spec in _TINY or super().accepts(model)

    def model_settings(self, model: Model) -> type[Settings]:
        """No settings for the tiny transformers, so that they cannot differ in any."""
        return Settings if model.spec in _TINY else super().model_settings(model)

    def resolve_source(self, source: str, relative_to: Path) -> str:
        if source not in SETS:
            raise UsageError(f"digits makes its own sums. Choose a source from: {', '.join(SETS)}.")
        return source

    def dataset_name(self, source: str | None, profile: Profile, settings: DigitsSettings) -> str:
        return source or ADDITION

    def default_source(self, model: Model) -> str | None:
        return TRAINING if model.spec in _TINY else None

    def default_limit(self, source: str | None, profile: Profile, model: Model) -> int | None:
        is_slow = model.kind == "hf" and profile != "paper"
        return _LOCAL_MODEL_LIMITS.get(source or ADDITION) if is_slow else None

    def item_stages(self) -> Sequence[Stage[DigitsSettings]]:
        return [*super().item_stages(), SPLITS, TRANSFORMERS]

    def items(self, evaluation: Evaluation[DigitsSettings]) -> Iterable[Item]:
        return prompting.items_of(evaluation.request.source or ADDITION, evaluation.settings)

    def prompts(self, item: Item, settings: DigitsSettings) -> Sequence[Prompt]:
        return prompting.prompts_for(item, settings)

    def trained_responses(
        self, step: Step[DigitsSettings], asked: ItemPrompts[Item]
    ) -> Iterable[ResponseRow] | None:
        if tokenizer := tokenizer_of(step.evaluation.model):
            from rungwise.benchmarks.digits.study import answers

            return answers(step, tokenizer, asked)
        return None

    def score(self, attempt: Attempt[Item]) -> Outcome:
        return prompting.score_reply(attempt)

    def scoring_identity(self, evaluation: Evaluation[DigitsSettings]) -> Mapping[str, Any]:
        return {}

    def expert_reply(self, item: Item, prompt: Prompt) -> str:
        return prompting.reply_with(int(item.answer), item, prompt)

    def random_reply(self, item: Item, prompt: Prompt, items: Sequence[Item], rng: Random) -> str:
        """A random number of the right length."""
        length = len(item.answer)
        return prompting.reply_with(rng.randrange(10 ** (length - 1), 10**length), item, prompt)

    def protocol(self, evaluation: Evaluation[DigitsSettings]) -> str:
        settings, study = evaluation.settings, evaluation.settings.study
        scoring = "A reply is right if its number is, once separators are stripped."
        if evaluation.request.source != TRAINING:
            fixed = "addends and sum" if evaluation.request.source == LENGTHS else "addends"
            return (
                f"Sums of two addends of {settings.digits[0]} to {settings.digits[1]} digits, as "
                f"in Singh and Strouse (2024), after {', '.join(map(str, settings.shots))} worked "
                f"examples in the same style whose {fixed} have the same lengths. {scoring}"
            )
        training = (
            f"Each seed trains a transformer of {study.layers} layers and width {study.width} for "
            f"{study.training.updates:,} updates of {study.batch} other sums, and decodes greedily."
        )
        sums = f"Sums of two addends of {study.digits[0]} to {study.digits[1]} digits, no examples."
        return " ".join([sums, *[training] * (evaluation.model.spec in _TINY), scoring])

    def stand_in(self, evaluation: Evaluation[DigitsSettings]) -> str | None:
        is_study = evaluation.request.source == TRAINING
        return "a training analogue of the paper's protocol" if is_study else None

    def sections(self, results: Sequence[Result]) -> Sequence[Section]:
        from rungwise.benchmarks.digits.sections import sections

        return sections(results)
