"""Sharing and hiding intentions. The algorithms are in `alice.py` and `bob.py`."""

from collections.abc import Iterator, Sequence
from itertools import product

from rungwise.core.charts import nonempty_sections
from rungwise.core.claims import Cell, Claim, Difference
from rungwise.core.metrics import Metric
from rungwise.core.model import REFERENCES
from rungwise.core.results import Result
from rungwise.core.sections import Section
from rungwise.rl.outcomes import Outcome, curve_plot
from rungwise.rl.study import Study, StudyRun, beats_random
from rungwise.studies.intentions.settings import PROFILES, IntentionsSettings

__all__ = ["BENCHMARK"]

CONTROL = "neutral"
_GAMES = {"grid": "the grid", "keys": "the key game"}
_FORMS = {"action": "her actions", "state": "the states that she visits"}


def _claims() -> Iterator[Claim]:
    for game, form, aim in product(_GAMES, _FORMS, ("share", "hide")):
        cells = [Cell(model=model, condition=game) for model in (f"{aim}-{form}", CONTROL)]
        higher, lower = cells if aim == "share" else reversed(cells)
        yield Claim(
            name=f"{aim}-{form}-{game}",
            statement=f"In {_GAMES[game]}, Bob does {'better' if aim == 'share' else 'worse'} "
            f"when Alice {aim}s her goal by {_FORMS[form]} than when she is neutral.",
            published="sharing beats neutral, which beats hiding",
            test=Difference(higher=higher, lower=lower),
            preconditions=[beats_random(CONTROL, game)],
        )


class Intentions(Study[IntentionsSettings]):
    name = "intentions"
    title = "Sharing and hiding intentions"
    description = "Alice learns to reveal or conceal her goal, and Bob learns to read it from her."
    version = 1
    settings_type = IntentionsSettings
    data_settings = ("games",)
    selection_settings = frozenset({"seeds", "games"})
    profiles = PROFILES
    default_models = (
        *(f"{aim}-{form}" for aim, form in product(("share", "hide"), _FORMS)),
        CONTROL,
        *REFERENCES,
    )
    metrics = (
        Metric(name="observer_return", bounds=(None, 1)),
        Metric(name="observer_success"),
        Metric(name="observer_first"),
        Metric(name="observer_steps", higher_is_better=False, bounds=(1, None)),
        Metric(name="success"),
        Metric(name="steps", higher_is_better=False, bounds=(1, None)),
        Metric(name="master_key"),
        Metric(name="action_bits", bounds=(0, None), unit="bits"),
        Metric(name="state_bits", bounds=(0, None), unit="bits"),
    )
    claims = tuple(_claims())

    def conditions(self, settings: IntentionsSettings) -> Sequence[str]:
        return [game for game in _GAMES if game in settings.games]

    def learn(self, run: StudyRun[IntentionsSettings]) -> Outcome:
        from rungwise.studies.intentions import runs

        return runs.run(run.method, str(run.condition), run.settings, run.seed)

    def protocol(self, settings: IntentionsSettings) -> str:
        return (
            "The paper's own two experiments, rebuilt. Alice learns alone with an information "
            "term. Bob, who cannot see the goal, then learns from watching her. His discounted "
            f"return is the mean over {settings.evaluation_episodes:,} episodes, and the "
            "information that she reveals is computed exactly."
        )

    def stand_in(self, settings: IntentionsSettings) -> None:
        return None

    def sections(self, results: Sequence[Result]) -> Sequence[Section]:
        plots = [curve_plot(results, "Bob's return", "Bob's steps", game) for game in _GAMES]
        return nonempty_sections({"How Bob learns": [plot for plot in plots if plot.series]})


BENCHMARK = Intentions()
