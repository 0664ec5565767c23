from dataclasses import replace

import pytest

from rungwise.core.comparison import compare
from rungwise.core.ladder import rung_phrase
from rungwise.core.metrics import Metric
from rungwise.core.store import Store
from rungwise.core.trials import Stratum
from rungwise.report import plots
from rungwise.report.breaking_points import find_breaking_point
from rungwise.report.history import history_entries
from rungwise.report.leaderboard import rank
from rungwise.report.significance import describe_gap
from rungwise.report.tables import score_tables
from support.reports import stored
from support.scored import ACCURACY, ERROR_PX, ladder, trials_of


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def places(ranking):
    return [(entry.rank, entry.label) for entry in ranking.entries]


def test_ties_share_a_rank_and_neither_errors_nor_references_take_one(store):
    values = {
        "expert": [1, 1, 1, 1],
        "flaky": [1, 1, 1, None],
        "low": [1, 0, 0, 0],
        "b": [1, 1, 0, 0],
        "a": [0, 0, 1, 1],
        "down": [None] * 4,
    }
    (ranking,) = rank([stored(store, label, trials_of(own)) for label, own in values.items()])
    assert places(ranking) == [
        *[(1, "a"), (1, "b"), (3, "low")],
        *[(None, "flaky"), (None, "down"), (None, "expert")],
    ]
    marks = {entry.label: entry.marks for entry in ranking.entries}
    assert marks["flaky"] == ("1 error: 75.0% at worst, 100.0% at best",)
    assert marks["expert"] == ("reference",)
    assert marks["a"] == ()


def test_an_unranked_result_takes_no_rank_and_is_not_said_to_break(store):
    cut = stored(store, "cut", ladder([4, 0], 4), changes={"scope.unranked": "Raise max_tokens."})
    (ranking,) = rank([cut, stored(store, "weak", ladder([1, 0], 4))])
    assert places(ranking) == [(1, "weak"), (None, "cut")]
    assert ranking.entries[1].marks == ("not ranked: Raise max_tokens",)
    assert (find_breaking_point(cut).rung, str(find_breaking_point(cut))) == (
        None,
        "Not ranked. Raise max_tokens.",
    )


def test_a_limited_run_is_ranked_only_among_runs_of_its_size(store):
    sampled = {"population": [Stratum(rung="1", items=50)], "limit": 5}
    looks = [stored(store, m, ladder([n], 5), **sampled) for m, n in (("lucky", 5), ("other", 3))]
    assert places(rank(looks)[0]) == [(1, "lucky"), (2, "other")]
    full = stored(store, "full", ladder([40], 50))
    assert places(rank([*looks, full])[0]) == [(1, "full"), (None, "lucky"), (None, "other")]
    assert "Run on only some of the items: lucky and other." in plots.ladder([*looks, full]).caption


def test_the_lowest_error_ranks_first(store):
    results = [
        stored(store, label, trials_of(own, "error_px"), (ERROR_PX,))
        for label, own in {"rough": [9, 8], "fine": [1, 2]}.items()
    ]
    assert places(rank(results)[0]) == [(1, "fine"), (2, "rough")]


def test_other_data_or_another_profile_never_shares_a_ranking_or_a_name(store):
    results = [
        stored(store, "a", trials_of([1]), digest="1111111"),
        stored(store, "b", trials_of([1]), digest="2222222"),
        stored(store, "c", trials_of([1]), digest="2222222", profile="paper"),
    ]
    assert {ranking.name: places(ranking) for ranking in rank(results)} == {
        "toy · cpu profile · data 111111": [(1, "a")],
        "toy · cpu profile · data 222222": [(1, "b")],
        "toy · paper profile": [(1, "c")],
    }


def test_a_score_in_another_condition_is_not_ranked_against_the_rest(store):
    conditions = {"a": "short-answer", "b": "short-answer", "easy": "options"}
    results = [stored(store, m, trials_of([m != "b"], condition=c)) for m, c in conditions.items()]
    (ranking,) = rank(results)
    assert places(ranking) == [(1, "a"), (2, "b"), (None, "easy")]
    assert ranking.entries[2].marks == ("different metric: accuracy, options 100.0%",)


def test_only_the_settings_that_differ_are_shown(store):
    hot = {"request.model.settings": {"sampling": {"temperature": 1.0}}}
    results = [
        stored(store, "a", trials_of([1]), settings={"shots": 0, "seed": 1}),
        stored(store, "b", trials_of([0]), settings={"shots": 4, "seed": 1}, changes=hot),
    ]
    assert [entry.settings for entry in rank(results)[0].entries] == [
        {"shots": "0"},
        {"shots": "4", "model.sampling.temperature": "1.0"},
    ]
    assert rank(results)[0].entries[1].notes == ["shots=4", "model.sampling.temperature=1.0"]


def test_settings_that_an_older_result_lacks_differ_only_where_someone_changed_them(store):
    def run(label, settings, given):
        changes = {"settings": settings, "request.settings": given}
        return stored(store, label, trials_of([1, 0]), changes=changes)

    old = run("a", {"act": {"width": 8}}, {})
    added = {"act": {"width": 8, "heads": 2}, "vq_bet": {"codes": 16}}
    new = run("b", added, {})
    wide = run("c", added | {"act": {"width": 8, "heads": 4}}, {"act": {"heads": 4}})

    def shown(*results):
        return [entry.settings for entry in rank(results)[0].entries]

    assert shown(old, new) == [{}, {}]
    assert shown(old, wide) == [{}, {"act.heads": "4"}]
    assert shown(old, new, wide) == [{}, {"act.heads": "2"}, {"act.heads": "4"}]
    assert compare(old, new).settings.keys() == {"model.spec"}
    assert not any("→" in change for change in history_entries([old, new])[0].changes)


def test_limits_single_seeds_imports_and_stand_ins_are_named(store):
    result = stored(
        store,
        "a",
        trials_of([1, 0], rung=1, train_seed=0),
        population=[Stratum(rung="1", items=50)],
        changes={"imported_from": "lm-eval", "scope.stand_in": "made-up problems"},
    )
    (ranking,) = rank([result])
    assert ranking.stand_ins == ("made-up problems",)
    assert ranking.entries[0].marks == (
        "imported from lm-eval",
        "one training seed",
        "limited to 2 of 50 items",
    )


@pytest.mark.parametrize(
    ("right", "items", "rung", "finding", "caveats"),
    [
        ([95, 80, 20], 100, "3", "Breaks at level 3, falling below 50%: to 20.0%", ""),
        ([95, 52, 48, 5], 100, "3", "from 52.0% at level 2", "anywhere from level 2 to level 4"),
        ([10, 5], 100, "1", "Below 50% at every level", ""),
        ([100, 99, 70], 100, None, "significantly lower at level 3 than at level 1", ""),
        ([90, 20, 80], 100, "2", "reaches 50% again at level 3", ""),
        ([2, 1, 0], 2, "3", "Breaks at level 3", "at level 1 or later, or none at all"),
        ([2, 1, 0], 2, "3", "Breaks at level 3", "smallest rung has only 2 items"),
        ([7], 10, None, "on one rung only", ""),
    ],
)
def test_the_break_is_where_a_rate_falls_under_half(store, right, items, rung, finding, caveats):
    found = find_breaking_point(stored(store, "m", ladder(right, items)))
    assert found.rung == rung
    assert finding in found.finding
    assert caveats in found.caveats
    assert bool(caveats) == ("intervals allow" in found.caveats or items < 10)


def test_an_error_in_pixels_breaks_where_it_is_clearly_above_its_start(store):
    trials = [
        trial
        for rung, base in {1: 5, 2: 5.1, 3: 20}.items()
        for trial in trials_of([base + n % 3 for n in range(30)], "error_px", rung)
    ]
    assert find_breaking_point(stored(store, "m", trials, (ERROR_PX,))).rung == "3"
    assert find_breaking_point(stored(store, "n", trials[:60], (ERROR_PX,))).rung is None


def test_rungs_without_an_order_get_a_worst_and_a_best_and_no_line(store):
    result = stored(store, "m", ladder([50, 5, 95], 100), changes={"rungs_are_ordered": False})
    found = find_breaking_point(result)
    assert found.rung is None
    assert "worst on level 2, with 5.0%" in found.finding
    assert "against 95.0% on level 3" in found.finding
    assert plots.ladder([result]).style == "dots"


def test_a_ladder_that_climbs_through_the_splits_is_shown_and_read_whole(store):
    rungs = {"seen step": ("seen", 19), "seen chain": ("seen", 16), "new chain": ("unseen", 2)}
    trials = [
        replace(trial, split=split, rung=rung, rung_order=order)
        for order, (rung, (split, right)) in reversed(list(enumerate(rungs.items())))
        for trial in trials_of([1] * right + [0] * (20 - right), rung=order)
    ]
    result = stored(store, "m", trials, changes={"rungs_across_splits": list(rungs)})
    assert find_breaking_point(result).finding.startswith("Breaks at new chain, falling below 50%")
    assert "from 80.0% at seen chain" in find_breaking_point(result).finding

    (line,) = plots.ladder([result]).series
    assert [p.x for p in line.points] == list(rungs)
    assert [p.y for p in line.points] == pytest.approx([0.95, 0.8, 0.1])
    whole, seen = score_tables(rank([result])[0])
    assert [whole.heading(column) for column in whole.columns] == [*rungs, "Overall, unseen"]
    assert (str(whole.subject), whole.rows[0][1][None].score) == ("accuracy", pytest.approx(0.1))
    assert (str(seen.subject), seen.columns) == ("accuracy, seen", [*list(rungs)[:2], None])

    apart = stored(store, "n", trials)
    assert "one rung only" in find_breaking_point(apart).finding


def test_a_model_with_only_errors_is_not_said_to_break(store):
    found = find_breaking_point(stored(store, "m", trials_of([None, None], rung=1)))
    assert (found.rung, str(found)) == (
        None,
        "Every trial ended in an error, so there is no score.",
    )


@pytest.mark.parametrize(
    ("behind", "expected"),
    [(45, "is significant: +10.0 points"), (53, "is not significant: +2.0 points")],
)
def test_a_lead_is_judged_in_pairs_though_the_intervals_overlap(store, behind, expected):
    first, second = stored(store, "a", ladder([55], 100)), stored(store, "b", ladder([behind], 100))
    assert first.headline.low < second.headline.high
    assert expected in describe_gap(rank([first, second])[0], first, second)


def test_phrases_read_as_people_write_them():
    assert ACCURACY.span(0.102, 0.31) == "10.2–31.0%"
    assert ERROR_PX.span(1.5, None) == "1.5–∞"
    assert Metric(name="return", bounds=(None, None)).span(-3, -1) == "-3 to -1"
    named = [("level", "3"), ("level", "Level 3"), ("parts", "1"), ("parts", "4"), ("class", "2")]
    expected = ["level 3", "Level 3", "1 part", "4 parts", "class 2"]
    assert [rung_phrase(*pair) for pair in named] == expected
    assert rung_phrase("level", "L0") == "L0"


def test_a_stand_in_of_only_some_models_names_them(store):
    toy = {"scope.stand_in": "a scripted model."}
    some = [stored(store, label, ladder([1], 2), changes=toy) for label in "ab"]
    assert rank(some)[0].stand_ins == ("a scripted model.",)
    everyone = [*some, stored(store, "c", ladder([1], 2))]
    assert rank(everyone)[0].stand_ins == ("a scripted model (for a and b)",)


def test_a_stand_in_that_only_adds_a_clause_to_another_is_joined_with_it(store):
    phrases = {"act": "small policies, in rebuilt scenes", "expert": "rebuilt scenes"}
    results = [
        stored(store, label, ladder([1], 2), changes={"scope.stand_in": phrase})
        for label, phrase in phrases.items()
    ]
    assert rank(results)[0].stand_ins == ("small policies (for act), in rebuilt scenes",)
