"""The base class of benchmarks for language models: `items`, then `responses`, then `trials`."""

import random
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, cast

from rungwise.core.benchmark import Benchmark, Preview
from rungwise.core.metrics import Metric
from rungwise.core.model import Model, ModelIdentity
from rungwise.core.settings import Settings
from rungwise.core.stage import Evaluation, S, Stage, Step
from rungwise.core.store.artifact import Artifact
from rungwise.core.store.digests import content_digest
from rungwise.core.store.fingerprint import class_digest, code_digest
from rungwise.language.items import Attempt, ItemT, Outcome, Prompt, PromptBuilder, Scorer
from rungwise.language.models import KINDS, llm_of
from rungwise.language.settings import LanguageModelSettings
from rungwise.language.stages import items, responses, trials
from rungwise.language.stages.items import ItemPrompts
from rungwise.language.types import Sampling


class LanguageBenchmark(Benchmark[S], Generic[S, ItemT]):
    """Define `items` and `score`, and usually `prompt`. The other methods are optional.

    A change to the subclass's source reruns every stage, and the model is asked only for the
    prompts that are new.
    """

    settings_type: type[S] = cast("type[S]", Settings)
    metrics: Sequence[Metric] = (Metric(name="accuracy"),)
    default_models: Sequence[str] = ("expert", "random")
    sampling: Sampling = Sampling()
    # Whether the report renders LaTeX in prompts and responses.
    shows_math: bool = False
    # Advice to show if the model takes no images and the benchmark can run without them.
    advice_without_images: str = ""

    @abstractmethod
    def items(self, evaluation: Evaluation[S]) -> Iterable[ItemT]:
        """Every item, whatever the limit. `evaluation.request.source` is the user's file."""

    def prompt(self, item: ItemT) -> str:
        return item.text

    def prompts(self, item: ItemT, settings: S) -> Sequence[Prompt]:
        """One prompt for each condition. An item with none is not attempted."""
        return [Prompt(self.prompt(item), sampling=self.sampling)]

    def prompt_builder(
        self, evaluation: Evaluation[S], inputs: Mapping[str, Artifact] | None
    ) -> PromptBuilder[ItemT]:
        """For prompts that depend on the model, or are too long to keep.

        `inputs` are the artifacts of `item_stages`. In a dry run they are None, and no model may
        be called.
        """
        return PromptBuilder(lambda item, prompt: prompt)

    @abstractmethod
    def score(self, attempt: Attempt[ItemT]) -> float | Outcome:
        """The first metric's value (True is 1), or an `Outcome`. It is not called for errors."""

    def score_samples(self, attempts: Sequence[Attempt[ItemT]]) -> Sequence[float | Outcome]:
        """Scores the samples of one prompt together, as grouping their answers requires."""
        return [self.score(attempt) for attempt in attempts]

    def scorer(self, evaluation: Evaluation[S], inputs: Mapping[str, Artifact]) -> Scorer[ItemT]:
        """For scoring that reads `inputs`: the items, the responses and the `judging_stages`."""
        return Scorer(self.score_samples)

    def with_gold(self, item: ItemT, gold: str) -> ItemT:
        """The item as `score` gets it after `rungwise correct`."""
        return replace(item, answer=gold)

    def expert_reply(self, item: ItemT, prompt: Prompt) -> str:
        """What the reference `expert` says."""
        return item.answer

    def random_reply(
        self, item: ItemT, prompt: Prompt, items: Sequence[ItemT], rng: random.Random
    ) -> str:
        """What the reference `random` says: by default the right reply to any one of `items`."""
        return self.expert_reply(rng.choice(items), prompt)

    def trained_responses(
        self, step: Step[S], asked: ItemPrompts[ItemT]
    ) -> Iterable[responses.ResponseRow] | None:
        """The responses of a model that one of `item_stages` trained. None for any other model."""
        return None

    def protocol(self, evaluation: Evaluation[S]) -> str:
        """The data, prompt and scoring, as a paper would state them. The sampling is added."""
        return self.description

    def stand_in(self, evaluation: Evaluation[S]) -> str | None:
        """A short phrase, if the items stand in for the real ones."""
        return None

    def item_stages(self) -> Sequence[Stage[S]]:
        """The stages before `responses`. The first holds the items, which `read_items` reads."""
        return [items.stage(self)]

    def judging_stages(self) -> Sequence[Stage[S]]:
        """The stages between `responses` and `trials`, for scoring that calls a model."""
        return ()

    def read_items(self, artifact: Artifact, settings: S) -> Sequence[ItemT]:
        """What `items` gives, from the stage that stored it."""
        return cast("Sequence[ItemT]", items.read(artifact))

    def scoring_identity(self, evaluation: Evaluation[S]) -> Mapping[str, Any]:
        """What affects the scores, besides the settings and the subclass's own source."""
        return {"grader": code_digest("rungwise.grading")}

    def stages(self) -> Sequence[Stage[S]]:
        first, judging = self.item_stages(), self.judging_stages()
        names = [stage.name for stage in first]
        scoring = trials.stage(self, names[0], [stage.name for stage in judging])
        return [*first, responses.stage(self, names), *judging, scoring]

    def accepts(self, model: Model) -> bool:
        return model.is_reference or (model.kind in (*KINDS, "responses") and bool(model.name))

    def model_settings(self, model: Model) -> type[Settings]:
        return LanguageModelSettings

    def identify(self, evaluation: Evaluation[S]) -> ModelIdentity:
        model = evaluation.model
        if model.kind == "responses":
            return ModelIdentity(revision=content_digest(evaluation.store, Path(model.name)))
        llm = llm_of(evaluation)
        return llm.backend.identity if llm else ModelIdentity()

    def preview(self, evaluation: Evaluation[S]) -> Preview | None:
        return responses.preview(self, evaluation)

    @property
    def source_digest(self) -> str:
        """A digest of the subclass's source, and of everything that it imports."""
        return class_digest(type(self))
