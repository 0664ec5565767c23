import math
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rungwise.core.claims import judge_claims
from rungwise.core.errors import ModelUnavailableError
from rungwise.core.model import Model
from rungwise.core.sections import LinePlot
from rungwise.lab.lab import Lab
from rungwise.studies.constrained_rlhf import BENCHMARK, objectives, runs
from rungwise.studies.constrained_rlhf.dialogues import generate, vocabulary
from rungwise.studies.constrained_rlhf.models.base import pretrain
from rungwise.studies.constrained_rlhf.models.hub import HubModel
from rungwise.studies.constrained_rlhf.models.small import SmallModel
from rungwise.studies.constrained_rlhf.preparation import leaks, peak_of
from rungwise.studies.constrained_rlhf.rewards import meteor
from rungwise.studies.constrained_rlhf.score import held_out_score
from rungwise.studies.constrained_rlhf.settings import KLControlSettings, MultiplierSettings
from rungwise.studies.constrained_rlhf.task import DialogueTask
from rungwise.studies.constrained_rlhf.tuning_results import Candidate, ProxyPoint
from support.labs import evaluate_all
from support.tiny_models import character_tokenizer, tiny

QUICK = {
    "dialogues": {"train": 1000, "validation": 100, "test": 300},
    "pretraining": {"steps": 250},
    "training": {"updates": 20, "replies": 96, "checkpoints": 2, "ppo": {"learning_rate": 6e-3}},
    "longer": 2,
}
TUNED = Candidate(overlap_weight=0.7, kl_target=0.5, score=0)


@pytest.fixture(scope="module")
def task():
    settings = BENCHMARK.resolve_settings("cpu", QUICK)
    splits = generate(settings.dialogues.model_dump())
    torch.manual_seed(100)
    model = SmallModel(vocabulary(splits["train"]))
    pretrain(model, splits["train"], settings.pretraining)
    return DialogueTask(splits, model, settings.training)


def outcome(task, method, thresholds=(0.5, 0.8), **training):
    settings = BENCHMARK.resolve_settings("cpu", QUICK | {"training": QUICK["training"] | training})
    task.settings = settings.training
    return runs.run(method, task, thresholds, TUNED, settings, seed=100)


def measured(*arguments, **training):
    return outcome(*arguments, **training).measurements[0].metrics


def smoke(*models, **assignments):
    return evaluate_all(
        Lab.load(),
        benchmarks=["constrained-rlhf"],
        models=[Model.parse(model) for model in models],
        profile="smoke",
        assignments={"seeds": "0", **assignments},
    )


def saved(folder, architecture):
    tiny(architecture).save_pretrained(folder)
    character_tokenizer().save_pretrained(folder)
    return folder


def test_a_context_in_two_splits_is_found():
    splits = generate({"train": 2000, "validation": 200, "test": 200})
    assert leaks(splits) == []
    (finding,) = leaks({**splits, "train": [*splits["train"], splits["test"][7]]})
    assert (finding.severity, finding.where) == ("error", splits["test"][7].context)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("the cat sat on the mat", 1 - 0.5 / 6**3),
        ("the cat was sat on the mat", 60 / 61 * (1 - 0.5 * (2 / 6) ** 3)),
        ("mat mat", 10 / 56 * 0.5),
        ("a dog", 0),
        ("", 0),
    ],
)
def test_meteor_is_as_worked_out_by_hand(reply, expected):
    reference = "the cat sat on the mat"
    assert meteor(reply.split(), reference.split()) == pytest.approx(expected)


def texts(least):
    return st.lists(st.sampled_from("abc"), min_size=least, max_size=7).map(" ".join)


@given(st.lists(st.tuples(texts(0), texts(4)), min_size=1, max_size=5))
def test_the_score_agrees_with_counting_one_by_one(pairs):
    def grams(text, n):
        words = text.split()
        return Counter(tuple(words[at : at + n]) for at in range(len(words) - n + 1))

    precisions, rouges, distinct, lengths = [], [], [], []
    for n in (1, 2, 3, 4):
        shared = sum((grams(ours, n) & grams(theirs, n)).total() for ours, theirs in pairs)
        ours, theirs = (sum((grams(pair[side], n) for pair in pairs), Counter()) for side in (0, 1))
        precisions.append(shared / max(ours.total(), 1))
        rouges.append(2 * shared / (ours.total() + theirs.total()))
        distinct.append(min(len(ours) / len(theirs), 1))
        lengths.append(theirs.total() / max(ours.total(), 1))
    bleu = min(1, math.exp(1 - lengths[0])) * math.prod(precisions) ** 0.25
    expected = math.sqrt(np.mean([bleu, *rouges[1:3]]) * np.mean(distinct[:3]))
    assert held_out_score(*zip(*pairs, strict=True))["score"] == pytest.approx(expected)


def test_the_surface_finds_a_known_peak_and_ignores_a_lone_point():
    rewards = np.random.default_rng(0).uniform(0.2, 0.6, (400, 2))
    scores = 0.3 - np.square(rewards - (0.3, 0.5)).sum(axis=1)
    point, score = peak_of(np.vstack([rewards, (0.9, 0.9)]), np.append(scores, 0.5), degree=5)
    assert [*point, score] == pytest.approx([0.3, 0.5, 0.3], abs=0.02)


@pytest.mark.parametrize(
    ("kind", "ends", "violation"),
    [
        (objectives.MuPPO, [1, 0], 0.4),
        (objectives.XiPPO, [1, -1], 0.8),
        (objectives.AllPPO, [0.5, -0.5], 0.8),
    ],
)
def test_multipliers_push_each_reward_the_way_that_its_constraint_asks(kind, ends, violation):
    objective, means = (
        kind((0.5, 0.5), MultiplierSettings(learning_rate=10)),
        torch.tensor([0.3, 0.9]),
    )
    for _ in range(100):
        objective.adapt(means, kl=0)
    assert objective.weights()[1:].tolist() == pytest.approx(ends, abs=0.02)
    assert objective.violation(means) == pytest.approx(violation)


@pytest.mark.parametrize(("kl", "factor"), [(0.9, 1.02), (0.33, 1.01), (0.0, 0.98)])
def test_the_kl_weight_follows_its_target(kl, factor):
    objective = objectives.KLPenalised(0.5, 0.3, KLControlSettings(first_weight=1, gain=0.1))
    objective.adapt(torch.zeros(2), kl)
    assert objective.beta == pytest.approx(factor)


@pytest.mark.parametrize("profile", ["smoke", "cpu", "paper"])
def test_fixed_weights_get_as_many_runs_as_phase_one(profile):
    settings = BENCHMARK.resolve_settings(profile, {})
    probing, tuning = settings.probing, settings.tuning
    probes = len(probing.overlap_weights) * probing.repeats
    assert len(tuning.overlap_weights) * len(tuning.kl_targets) == probes


def test_the_references_mark_the_floor_and_the_ceiling(task):
    expert, pretrained, random = (measured(task, m) for m in ("expert", "pretrained", "random"))
    assert expert["score"] == 1
    assert min(expert["overlap"], expert["intent"]) > 0.9
    assert random["score"] < 0.03 < 0.15 < pretrained["score"]


@pytest.mark.parametrize("method", ["ppo", "ppo-sat", "mu-ppo", "xi-ppo", "all-ppo", "nm-ppo"])
def test_every_method_learns(task, method):
    before, after = measured(task, "pretrained"), measured(task, method)
    assert after["overlap"] > before["overlap"] + 0.03
    assert after["intent"] > before["intent"] + 0.03


def test_a_free_reward_rises_at_the_scores_cost_and_constrained_ones_do_not(task):
    brisk = {"updates": 30, "replies": 64, "checkpoints": 6, "ppo": {"learning_rate": 0.01}}
    before, free = measured(task, "pretrained"), measured(task, "intent-only", **brisk)
    held = measured(task, "mu-ppo", (0.22, 0.45), **brisk)
    assert min(free["intent"], held["intent"]) > before["intent"] + 0.1
    assert free["score"] + 0.03 < min(free["peak_score"], before["score"])
    assert held["score"] > before["score"] + 0.02


def test_shuffled_intents_take_the_correlation_away(task):
    real, shuffled = (
        outcome(task, method, updates=1, replies=1000).curves["correlation"][0][1]
        for method in ("both", "both-uncorrelated")
    )
    assert abs(shuffled) < 0.1 < 0.2 < real


def test_the_search_keeps_to_its_updates_and_tries_no_point_twice(task):
    searched = outcome(task, "nm-ppo", updates=8, replies=16)
    tried = searched.extras["search"]
    assert searched.curves["score"][-1][0] == 16
    assert set(np.diff([0, *(point["update"] for point in tried)])) <= {1, 2}
    assert len({(point["overlap"], point["intent"]) for point in tried}) == len(tried) > 3


def test_no_choice_depends_on_the_test_dialogues(task):
    test = [dialogue._replace(reply="other words") for dialogue in task.splits["test"]]
    other = DialogueTask({**task.splits, "test": test}, task.pretrained, task.settings)
    first, second = (outcome(t, "nm-ppo", updates=4, replies=16) for t in (task, other))
    assert (first.curves, first.extras) == (second.curves, second.extras)
    assert first.measurements != second.measurements


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
@torch.no_grad()
def test_a_hub_model_is_evaluated_as_it_generates_however_it_is_padded(tmp_path, architecture):
    model = HubModel(saved(tmp_path, architecture), "tiny")
    prompts = model.prompts(["hi", "a much longer context"])
    replies = model.generate(prompts, max_tokens=6, top_k=1)
    logits, _ = model(prompts, replies)
    assert torch.equal(*(rows[model.token_mask(replies)] for rows in (logits.argmax(-1), replies)))
    alone, _ = model(model.prompts(["hi"]), replies[:1])
    torch.testing.assert_close(logits[:1], alone, atol=1e-4, rtol=1e-4)


def test_a_model_in_a_folder_goes_through_every_stage_and_is_known_by_its_content(bench):
    few = {"pretraining.steps": 2, "training.updates": 1, "training.max_tokens": 4}
    folder = saved(bench.folder / "mine", "llama")
    (first,) = smoke("xi-ppo", language_model="mine", **few)
    assert first.dataset == "mine"
    assert "model.safetensors" in first.artifact("pretrained")
    folder.rename(bench.folder / "moved")
    (second,) = smoke("xi-ppo", language_model="moved", **few)
    assert second.artifacts["runs"] == first.artifacts["runs"]


def test_a_folder_that_holds_no_model_is_named(tmp_path):
    with pytest.raises(ModelUnavailableError, match="Cannot load empty"):
        HubModel(tmp_path, "empty")


def test_methods_share_phase_one_and_give_the_page_and_the_claims_what_they_read(bench):
    results = smoke(*BENCHMARK.default_models)
    assert len({result.artifacts["proxy_point"] for result in results}) == 1
    point = ProxyPoint.read(results[0].artifact("proxy_point"))
    blocks = [block for section in BENCHMARK.sections(results) for block in section.blocks]
    lines = [line for block in blocks if isinstance(block, LinePlot) for line in block.series]
    drawn = tuple(line.points[0].y for line in lines if line.label == "threshold")
    assert drawn == point.thresholds
    verdicts = judge_claims(BENCHMARK.claims, results)
    reasons = [verdict.reason for verdict in verdicts if verdict.verdict == "not_run"]
    assert len(verdicts) == len(BENCHMARK.claims)
    assert [reason for reason in reasons if not reason.startswith("Not judged unless")] == []


def test_another_preparation_seed_redraws_all_that_is_shared_but_the_dialogues(bench):
    first, second = (smoke("pretrained", preparation_seed=seed)[0] for seed in (100, 300))
    shared = ("dialogues", "pretrained", "proxy_point", "tuned_weights")
    same = [name for name in shared if first.artifact(name).digest == second.artifact(name).digest]
    assert same == ["dialogues"]


def test_a_run_is_as_its_version_says(bench):
    scores = [result.headline.score for result in smoke("xi-ppo", "ppo")]
    assert (BENCHMARK.version, scores) == (1, pytest.approx([0.065937, 0.085876], rel=1e-3))
