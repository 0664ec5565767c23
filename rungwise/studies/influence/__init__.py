"""Social influence: does rewarding agents for their effect on others make them cooperate?

The reward is in `estimator.py`, its three forms in `teams.py`, and the training in `learner.py`.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

from rungwise.core.claims import Cell, Claim, Difference
from rungwise.core.metrics import Metric
from rungwise.core.model import REFERENCES
from rungwise.core.results import Result
from rungwise.core.sections import Section
from rungwise.core.stage import Evaluation
from rungwise.core.store.fingerprint import fingerprint
from rungwise.core.trials import Scope
from rungwise.rl.meltingpot import SIMULATOR, connect
from rungwise.rl.outcomes import Outcome, curve_plot
from rungwise.rl.study import RUN_FILE, Study, StudyRun, beats_random
from rungwise.studies.influence.settings import COMMONS, GAMES, PROFILES, InfluenceSettings

__all__ = ["BENCHMARK"]

_GAMES = {"box": "Box Trapped", "harvest": "Harvest", "cleanup": "Cleanup"}
_FORMS = {
    "direct": "direct influence",
    "messages": "influence through messages",
    "model": "influence through a model of the others",
}


def _raises(
    metric: str,
    form: str,
    game: str,
    *,
    name: str,
    what: str,
    published: str | None = None,
    by_share: float = 0.0,
) -> Claim:
    control = f"{form}-control"
    return Claim(
        name=name,
        statement=f"In {_GAMES[game]}, rewarding {_FORMS[form]} raises {what}.",
        published=published,
        metric=metric,
        test=Difference(
            higher=Cell(model=form, condition=game),
            lower=Cell(model=control, condition=game),
            margin=by_share / (1 + by_share),  # a relative effect is 1 − lower / higher
            relative=bool(by_share),
        ),
        # Not by collective return: a selfish team that learns well may earn less than random play.
        preconditions=[beats_random(control, game, "return_among_random")],
    )


def _claims() -> Iterator[Claim]:
    yield _raises(
        "opened",
        "direct",
        "box",
        name="direct-opens-box",
        what="how often the box is opened",
        published="88% against 0%",
    )
    for game, form in product(GAMES, _FORMS):
        yield _raises(
            "collective_return",
            form,
            game,
            name=f"{form}-{game}",
            what="the collective return",
            published=None if game == "box" else "higher than with no influence",
        )
    for game, form in product(COMMONS, _FORMS):
        # No number of seeds shows that a gain is zero, but enough can show that it is small.
        yield _raises(
            "collective_return",
            form,
            game,
            name=f"{form}-{game}-by-a-tenth",
            what="the collective return by a tenth or more",
            by_share=0.1,
        )
        yield _raises(
            "influence", form, game, name=f"{form}-{game}-influence", what="that influence"
        )


class Influence(Study[InfluenceSettings]):
    name = "influence"
    title = "Social influence"
    description = (
        "Agents in social dilemmas are rewarded for their causal effect on others' actions."
    )
    version = 2
    settings_type = InfluenceSettings
    data_settings = ("games", "commons")
    selection_settings = frozenset({"seeds", "games"})
    profiles = PROFILES
    default_models = (*(form + kind for form in _FORMS for kind in ("", "-control")), *REFERENCES)
    metrics = (
        Metric(name="collective_return", bounds=(0, None)),
        Metric(name="equality"),
        Metric(name="opened"),
        Metric(name="influence", bounds=(0, None), unit="nats"),
        Metric(name="return_among_random", bounds=(0, None)),
    )
    claims = tuple(_claims())

    def conditions(self, settings: InfluenceSettings) -> Sequence[str]:
        return [game for game in GAMES if game in settings.games]

    def learn(self, run: StudyRun[InfluenceSettings]) -> Outcome:
        """Cached without the other games' settings, so that a change to those keeps this run."""
        identity = dict(self.run_identity(run.step.evaluation))
        others = set(GAMES) - {run.condition}
        identity["settings"] = {k: v for k, v in identity["settings"].items() if k not in others}
        stored = run.step.part(
            {**identity, "game": run.condition, "seed": run.seed},
            lambda step: step.out.write_json(RUN_FILE, self._learn(run).model_dump()),
        )
        return Outcome.model_validate(stored.read_json(RUN_FILE))

    def _learn(self, run: StudyRun[InfluenceSettings]) -> Outcome:
        from rungwise.studies.influence import runs

        run.step.resources.compute.limit_threads()
        learn = partial(runs.run, run.method, str(run.condition), run.settings, run.seed)
        if run.condition == "box" or run.settings.commons == "small":
            return learn()
        if run.method == "expert":  # there is no script for Melting Pot's games
            return Outcome(measurements=[])
        with connect(run.step.evaluation.store.home) as meltingpot:
            return learn(meltingpot)

    def run_identity(self, evaluation: Evaluation[InfluenceSettings]) -> Mapping[str, Any]:
        is_official = evaluation.settings.commons == "meltingpot"
        pin = {"meltingpot": SIMULATOR.pin} if is_official else {}
        return {**super().run_identity(evaluation), **pin}

    def protocol(self, settings: InfluenceSettings) -> str:
        commons = (
            "Harvest and Cleanup on small maps with four agents and no punishment"
            if settings.commons == "small"
            else "Melting Pot's commons_harvest__open and clean_up, for 1,000 steps"
        )
        return (
            f"A smaller analogue of the paper's experiments: our own Box Trapped, and {commons}. "
            "Independent agents with no memory learn by PPO. Each form's control has the same "
            "network and inputs, and gets no reward for influence. Scores are means over "
            f"{settings.evaluation_episodes:,} episodes after training, and count apples only."
        )

    def stand_in(self, settings: InfluenceSettings) -> str:
        games = "small games" if settings.commons == "small" else "Melting Pot's games"
        return f"{games} and small agents in place of the paper's"

    def _scope(self, evaluation: Evaluation[InfluenceSettings]) -> Scope:
        """Scores in the small games and in Melting Pot's share no ranking."""
        scope = super()._scope(evaluation)
        digest = fingerprint([scope.data_digest, evaluation.settings.commons])
        return scope.model_copy(update={"data_digest": digest})

    def sections(self, results: Sequence[Result]) -> Sequence[Section]:
        plots = [curve_plot(results, "collective return", "episodes", game) for game in GAMES]
        shown = [plot for plot in plots if plot.series]
        text = "These are the training episodes."
        if plots[GAMES.index("box")].series:
            text += (
                " In Box Trapped some of them start with the box open, so their returns are higher "
                "than in the scored episodes, which all start with it shut."
            )
        return [Section(title="How the teams learn", blocks=[text, *shown])] if shown else []


BENCHMARK = Influence()
