"""The whole benchmark, at the smoke profile."""

import shutil
from dataclasses import replace

import av
import numpy as np
import pytest

from rungwise.benchmarks.ig10k import BENCHMARK as IG10K
from rungwise.benchmarks.imitator import BENCHMARK, demonstrations, world
from rungwise.benchmarks.imitator.embeddings import TEST_FILE, TRAINING_FILE, embeddings_in
from rungwise.benchmarks.imitator.identities import REGIME_OF
from rungwise.benchmarks.imitator.protocol import attempts_of, corpus_of
from rungwise.benchmarks.imitator.trials import attempt_of
from rungwise.benchmarks.imitator.videos import videos_of
from rungwise.core.claims import judge_claims
from rungwise.core.errors import RungwiseError, UsageError
from rungwise.core.model import Model
from rungwise.core.request import Request
from rungwise.core.resources import Resources
from rungwise.core.stage import Evaluation
from rungwise.core.store import Store
from rungwise.lab.planner import FailedCheckError, Plan, evaluate
from rungwise.policies.outside.serving import load_served
from rungwise.policies.policy import Policy
from rungwise.robots.records import read_rollouts
from rungwise.sim import Robot
from rungwise.training.runs import curves_of, folder_of, runs_of
from support.tabletop import need_renderer

BRIEF = {"max_steps": 8}


@pytest.fixture(scope="module")
def resources(tmp_path_factory):
    """Shared, so that demonstrations are made once."""
    need_renderer()
    return Resources(Store(tmp_path_factory.mktemp("home")), others=[Robot(workers=1)])


def evaluation_of(resources, spec, source=None, profile="smoke", **settings):
    request = Request(
        benchmark="imitator",
        dataset="imitator",
        source=source and str(source),
        profile=profile,
        model=Model.parse(spec),
        settings=settings,
    )
    return Evaluation(BENCHMARK, request, resources)


def built(evaluation, last):
    plan = Plan(evaluation)
    for name in list(plan.stages)[: list(plan.stages).index(last) + 1]:
        plan.materialize(name)
    return plan.require(last)


def policy_of(resources, stage):
    return Policy.load(folder_of(resources.store, runs_of(stage)[0]))


def rollouts_of(result):
    return [each for name in REGIME_OF for each in read_rollouts(result.artifact(name)).rollouts]


@pytest.fixture(scope="module")
def act(resources):
    return evaluate(evaluation_of(resources, "act", **BRIEF))


@pytest.fixture(scope="module")
def exported(act, resources, tmp_path_factory):
    BENCHMARK.export(act, folder := tmp_path_factory.mktemp("export") / "pairs", resources)
    return folder


def test_the_expert_passes_every_level_and_replay_only_the_first(resources):
    expert, replay, random = results = [
        evaluate(evaluation_of(resources, spec, tasks="h57", max_steps=70))
        for spec in ("expert", "replay", "random")
    ]
    assert list(expert.trials["rung"]) == [*world.LEVELS, "L2", "L3"]
    assert list(expert.trials["metrics.success"]) == [1] * 6
    assert list(replay.trials["metrics.success"]) == [1, 0, 0, 0, 0, 0]
    assert not random.trials["metrics.success"].any()
    assert "simulated hand" in expert.scope.stand_in

    sections = {section.title: section for section in BENCHMARK.sections(results)}
    assert sections["By task"].blocks[0].rows == [["PlaceMugRack", 1, 0.25, 0]]
    with av.open(sections["Rollouts"].blocks[1].items[0].path) as video:
        first, *_, last = (frame.to_ndarray().astype(int) for frame in video.decode(video=0))
    assert np.abs(first - last).mean() > 0.5


def test_a_limited_run_takes_held_out_substitutes_to_exist_at_l2_and_l3_alone(resources):
    whole = evaluation_of(resources, "random", tasks="h57", max_steps=1)
    limited = Evaluation(BENCHMARK, whole.request.model_copy(update={"limit": 4}), resources)
    assert evaluate(limited).scores == evaluate(whole).scores


def test_a_trained_policy_is_scored_in_four_regimes_and_two_controls(act, resources):
    cells = act.trials.fillna("").groupby(["condition", "split"], sort=False).size()
    assert cells.to_dict() == {
        ("", "seen"): 4,
        ("held-out-substitute", "seen"): 2,
        ("wrong-prompt", "seen"): 4,
        ("zero-shot", "unseen"): 4,
        ("scratch", "unseen"): 4,
        ("fine-tuned", "unseen"): 4,
    }
    at_l0 = {r.condition: r for r in rollouts_of(act) if r.task.endswith("/L0")}
    assert at_l0[None].seed == at_l0["wrong-prompt"].seed
    assert attempt_of(at_l0["wrong-prompt"]).shown in set(world.SEEN) - {"PlaceMugRack"}
    assert len({rollout.actions.tobytes() for rollout in at_l0.values()}) == 5
    assert {v.verdict for v in judge_claims(BENCHMARK.claims, [act])} == {"not_run"}
    assert [section.title for section in BENCHMARK.sections([act])][-1] == "Training"

    replay = BENCHMARK.replays(act, resources)[-1]
    assert replay.instruction == world.TASKS["PickRemoteControl"].caption
    assert len(list(replay.rollout.frames())) == 5


def test_fine_tuning_starts_from_the_corpus_and_scratch_does_not(act, resources):
    stages = [act.artifact(name) for name in ("policy", "fine_tuned_policy", "scratch_policy")]
    shots, corpus = act.artifact("few_shots").id, stages[0].id
    assert {shots, corpus} <= set(stages[1].manifest.uses)
    assert shots in stages[2].manifest.uses
    assert corpus not in stages[2].manifest.uses

    still = {"updates": 1, "learning_rate": 1e-9}
    run = evaluation_of(resources, "act", few_shot_training=still)
    pretrained, tuned, scratch = (
        policy_of(resources, stage).head.network.out.weight.detach().numpy()
        for stage in (stages[0], built(run, "fine_tuned_policy"), built(run, "scratch_policy"))
    )
    assert tuned == pytest.approx(pretrained, abs=1e-6)
    assert scratch != pytest.approx(pretrained, abs=1e-4)


def test_no_regime_is_scaled_by_the_unseen_tasks(act, resources):
    other = evaluation_of(resources, "act", tasks="PlaceMugRack,FoldBox")
    stages = [act.artifact("policy"), act.artifact("scratch_policy")]
    first, *rest = (
        policy_of(resources, stage) for stage in (*stages, built(other, "fine_tuned_policy"))
    )
    assert all(policy.spaces == first.spaces for policy in rest)


def test_rollouts_are_shown_other_videos_than_training_was(act):
    training, test = (
        embeddings_in(act.artifact("cues"), file) for file in (TRAINING_FILE, TEST_FILE)
    )
    assert not np.array_equal(training["PlaceMugRack"], test["PlaceMugRack"])


@pytest.mark.parametrize(
    ("spec", "cameras", "conditioner", "head"),
    [
        ("blind", 0, "video", "cvae"),
        ("dp-caption", 3, "caption", "diffusion"),
        ("act-none", 3, "none", "cvae"),
    ],
)
def test_each_variant_sees_what_it_should(resources, spec, cameras, conditioner, head):
    run = evaluation_of(resources, spec, regimes="seen", **BRIEF)
    assert built(run, "seen_rollouts").metadata["episodes"] == (6 if conditioner == "none" else 10)
    policy = policy_of(resources, built(run, "policy"))
    found = (len(policy.spaces.images), policy.settings.conditioner, policy.settings.head)
    assert found == (cameras, conditioner, head)


@pytest.mark.parametrize("spec", ["vq-bet", "xskill", "uniskill"])
def test_fine_tuning_keeps_the_first_stage_of_the_corpus_and_scratch_trains_its_own(
    act, resources, spec
):
    run = evaluation_of(resources, spec, regimes="scratch,fine-tuned", max_steps=1)
    assert built(run, "fine_tuned_rollouts").metadata["episodes"] == 4
    corpus, tuned, scratch = (
        next(policy_of(resources, Plan(run).require(stage)).frozen_part.parameters()).numpy()
        for stage in ("policy", "fine_tuned_policy", "scratch_policy")
    )
    assert np.array_equal(tuned, corpus)
    assert not np.array_equal(scratch, corpus)


def test_a_served_skill_policy_reads_a_video_as_its_own_rollouts_do(resources):
    run = evaluation_of(resources, "xskill", regimes="scratch,fine-tuned", cue={"frames": 5})
    folder = folder_of(resources.store, runs_of(built(run, "policy"))[0])
    served = load_served(folder, BENCHMARK.run_settings(run), resources)
    (attempt,), *_ = attempts_of(run, "fine-tuned")
    sent = videos_of(run).demonstration(attempt)(48)

    (frames,) = served.prompt([sent], [""]).observation.values()

    (stored,) = embeddings_in(built(run, "cues"), TEST_FILE)[attempt.shown]
    assert np.array_equal(frames[0], stored)
    with pytest.raises(RungwiseError, match=r"was sent 3.*--set cue.frames=5"):
        served.prompt([{key: video[:3] for key, video in sent.items()}], [""])


def test_validation_starts_are_none_of_the_published_ones(resources):
    published, validation = (
        {each.seed for group in attempts_of(run, "seen") for each in group}
        for run in (
            evaluation_of(resources, "act", profile="paper", first_start=n) for n in (0, 100)
        )
    )
    assert len(published) == len(validation) == 50
    assert published.isdisjoint(validation)


def test_exported_pairs_pass_ig10ks_checks_and_their_videos_stand_in_for_the_hand(
    act, resources, exported
):
    report = IG10K.check(exported, {})
    assert (report.ok, report.counts["sets"], report.counts["episodes"]) == (True, 10, 12)

    run = evaluation_of(resources, "act", exported, regimes="fine-tuned")
    recorded = embeddings_in(built(run, "cues"), TRAINING_FILE)
    drawn = embeddings_in(act.artifact("cues"), TRAINING_FILE)
    for task, other in (list(recorded), list(recorded)[::-1]):
        same, different = (np.abs(recorded[task] - drawn[each]).mean() for each in (task, other))
        assert 0 < same < different


def test_recorded_videos_that_are_missing_few_or_damaged_stop_a_run(resources, exported, tmp_path):
    with pytest.raises(UsageError, match=r"has no human_H\d+, the videos of"):
        built(evaluation_of(resources, "act", exported), "cues")
    with pytest.raises(
        FailedCheckError, match="it has 2 episodes, and clips and test_clips need 4"
    ):
        built(evaluation_of(resources, "act", exported, regimes="scratch", clips=3), "cues")
    damaged = shutil.copytree(exported, tmp_path / "damaged")
    next(damaged.glob("*/human_H4/videos/**/*.mp4")).write_bytes(b"")
    with pytest.raises(FailedCheckError, match="human_H4/videos"):
        built(evaluation_of(resources, "act", damaged, regimes="scratch"), "cues")


@pytest.mark.parametrize(
    ("task", "changes", "cause"),
    [
        ("PlaceClothBasket", {"L2": {"cloth": "large cyan mug"}}, "large cyan mug is also in"),
        ("PlaceClothBasket", "PickRemoteControl", "does the same with the same objects"),
    ],
)
def test_anything_held_out_that_is_trained_on_stops_a_run(
    resources, monkeypatch, task, changes, cause
):
    if isinstance(changes, str):
        changes = world.TASKS[changes].model_dump(include={"things", "do", "L2", "L3"})
    monkeypatch.setitem(world.TASKS, task, world.TASKS[task].model_copy(update=changes))
    with pytest.raises(FailedCheckError, match=cause):
        built(evaluation_of(resources, "expert"), "tasks")


@pytest.mark.parametrize(
    ("steps", "cause"), [(None, "gave 0 of 1"), (3, "fails when it is replayed")]
)
def test_a_cell_without_a_valid_demonstration_stops_a_run(resources, monkeypatch, steps, cause):
    shown = demonstrations.demonstrate(world.Cell("FoldBox", "L0"), 1, 0, 16, 8)
    broken = {"actions": shown.actions[:steps]} if steps else {"metrics": {"success": 0}}
    monkeypatch.setattr(demonstrations, "demonstrate", lambda *_: replace(shown, **broken))
    run = evaluation_of(resources, "act", tasks="FoldBox", action_noise=0.01 * (steps or 1))
    with pytest.raises(FailedCheckError, match=cause):
        built(run, "few_shots")


@pytest.mark.parametrize("profile", ["cpu", "paper"])
def test_the_larger_profiles_train_on_nested_corpora_and_meet_all_forty_cells(resources, profile):
    runs = [evaluation_of(resources, spec, profile=profile) for spec in ("act", "act:30", "dp:45")]
    small, middle, large = (set(corpus_of(run)) for run in runs)
    assert set(world.SEEN) < small < middle < large == set(world.TASKS) - set(world.UNSEEN)
    groups = [group for regime in ("seen", "fine-tuned") for group in attempts_of(runs[0], regime)]
    assert len({group[0].cell for group in groups if not group[0].cell.novel}) == 40
    assert not BENCHMARK.accepts(Model.parse("act:20"))


def test_the_same_settings_give_the_same_demonstrations_weights_and_rollouts(act):
    """After a deliberate change, raise the version that fails, and put the new figure here."""
    assert act.artifact("demonstrations").metadata["looks"] == 33, "VERSIONS['demonstrations']"
    loss = curves_of(act.artifact("fine_tuned_policy"))["seed 0"][-1].loss
    assert loss == pytest.approx(0.232, rel=0.02), "VERSIONS['training']"
    effort = sum(np.abs(rollout.actions).sum() for rollout in rollouts_of(act))
    assert effort == pytest.approx(15.9, rel=0.1), "VERSIONS['rollouts']"
