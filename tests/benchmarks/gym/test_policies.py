"""Outside policies, on the quickest benchmark: what they are asked, and what their faults cost."""

import json
import sys
import time

import msgpack
import numpy as np
import pytest
from safetensors.numpy import save_file

from rungwise.benchmarks.gym import BENCHMARK as GYM
from rungwise.core.errors import ModelUnavailableError, UsageError
from rungwise.core.model import Model
from rungwise.lab.serving import checkpoint_service
from rungwise.policies.outside.servers import are_alike
from support.outside import DECLARED, HangUpError, port_of, run, serving, statuses, stranger

ONE = {"rungs": {"only": {}}, "episodes": 3, "videos": 0}
KEY = "a-key-of-twenty-chars"


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr("rungwise.remote.link._PAUSE_S", 0)


def homing(seen):
    return np.clip((seen["goal_pos"] - seen["agent_pos"]) / 0.1, -1, 1)[None]


def test_a_served_expert_scores_as_the_built_in_one_and_is_not_asked_twice(tmp_path):
    expert = run(GYM, tmp_path, "expert", **ONE)
    with stranger(homing) as policy:
        served = run(GYM, tmp_path, policy.address, DECLARED, **ONE)
        asked = len(policy.seen)
        run(GYM, tmp_path, policy.address, DECLARED | {"timeout_s": 7}, **ONE)
    assert served.trials["metrics.return"].tolist() == pytest.approx(
        expert.trials["metrics.return"].tolist()
    )
    assert asked == len(policy.seen) == served.trials["usage.steps"].sum() + 1  # and the check
    assert sorted(policy.seen[0]) == ["agent_pos", "goal_pos", "pixels", "prompt"]
    assert policy.seen[0]["prompt"] == "Move the dot into the circle."
    # The server is gone, and its result stands.
    assert run(GYM, tmp_path, policy.address, DECLARED, **ONE).id == served.id


def test_each_setting_changes_what_happens_and_so_the_fingerprint(tmp_path):
    settings = {**ONE, "episodes": 1, "max_steps": 6}
    with stranger(lambda _: np.tile([0, 0.1], (6, 1))) as policy:

        def asked(label=None, **own):
            policy.seen.clear()
            run(GYM, tmp_path, policy.address, DECLARED | own, label=label, **settings)
            return policy.seen[1:]

        (plain,) = asked()
        assert len(asked(steps_per_chunk=2)) == 3
        assert asked(image_px=32)[0]["pixels"].shape == (32, 32, 3)
        assert (asked(flip="rotate")[0]["pixels"] == plain["pixels"][::-1, ::-1]).all()
        first, second = asked(gripper_sign=-1, steps_per_chunk=3)
        assert second["agent_pos"] - first["agent_pos"] == pytest.approx([0, -0.03], abs=1e-6)
        assert asked(revision="2")
        assert not asked(label="renamed", revision="2")


@pytest.mark.parametrize("noise", [0, 1e-6, 0.2])
def test_without_a_revision_other_weights_are_played_and_the_same_are_not(tmp_path, noise):
    rng, sign = np.random.default_rng(0), 1
    settings = {**ONE, "max_steps": 40}
    with stranger(lambda seen: sign * homing(seen) + noise * rng.normal(size=(1, 2))) as policy:
        good, again = (run(GYM, tmp_path, policy.address, **settings) for _ in range(2))
        sign = -1
        bad = run(GYM, tmp_path, policy.address, **settings)
    assert (good.headline.score, again.id, bad.headline.score) == (1, good.id, 0)
    assert run(GYM, tmp_path, policy.address, **settings).artifacts == bad.artifacts  # it is gone


def test_weights_that_are_swapped_without_a_word_in_a_run_stop_it(tmp_path):
    def reply(seen):
        if len(policy.seen) == 12:
            raise HangUpError
        return homing(seen) if len(policy.seen) < 12 else -homing(seen)

    with stranger(reply) as policy, pytest.raises(ModelUnavailableError, match="other weights"):
        run(GYM, tmp_path, policy.address, **ONE)


def test_sampled_actions_are_told_apart_by_a_shift_as_large_as_their_spread():
    rng = np.random.default_rng(0)

    def replies(shift):
        return (shift + rng.normal(size=(4, 8, 7))).tolist()

    assert all(are_alike(replies(0), replies(0)) for _ in range(20))
    assert not any(are_alike(replies(0), replies(1)) for _ in range(20))


def fail(how):
    if how == "dies":
        raise HangUpError
    if how == "raises":
        raise MemoryError("out of memory")
    if how == "is slow":
        time.sleep(1.5)
    return {"says NaN": [[np.nan, 0]], "talks nonsense": b"\xc1"}.get(how, [[0, 0]])


@pytest.mark.parametrize("how", ["dies", "raises", "is slow", "says NaN", "talks nonsense"])
def test_a_fault_is_one_error_which_the_next_run_alone_retries(tmp_path, how):
    settings, own = {**ONE, "max_steps": 2}, DECLARED | {"timeout_s": 1 if how == "is slow" else 30}
    with stranger(lambda seen: fail(how) if len(policy.seen) == 5 else homing(seen)) as policy:
        first = run(GYM, tmp_path, policy.address, own, **settings)
        second = run(GYM, tmp_path, policy.address, own, **settings)
    assert statuses(first) == ["ok", "error", "ok"]
    assert (first.headline.errors, first.headline.best) == (1, pytest.approx(1 / 3))
    assert first.scope.notes[-1].startswith("1 error: ")
    assert statuses(second) == ["ok"] * 3
    assert len(policy.seen) == 7 + 1 + 2


def test_a_dead_server_gives_errors_until_it_is_back(tmp_path):
    with stranger(homing) as policy:
        pass
    dead = run(GYM, tmp_path, policy.address, **ONE)
    assert (statuses(dead), dead.headline.score) == (["error"] * 3, None)
    assert "cannot be reached" in dead.scope.notes[0]
    with stranger(homing, port=port_of(policy.address)):
        assert run(GYM, tmp_path, policy.address, **ONE).headline.score == 1


def test_other_weights_behind_a_reconnection_stop_the_run(tmp_path):
    def reply(seen):
        if len(policy.seen) == 3:
            metadata["checkpoint"] = 2
            raise HangUpError
        return homing(seen)

    metadata = {"checkpoint": 1}
    changed = pytest.raises(ModelUnavailableError, match="has changed since the run began")
    with stranger(reply, metadata) as policy, changed:
        run(GYM, tmp_path, policy.address, **ONE)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda seen: seen["observation/image"], r"KeyError\('observation/image'\).*pixels ←"),
        (lambda _: np.zeros((10, 7)), r"\(10, 7\), and not \(steps, 2\)"),
        (lambda _: msgpack.packb({"action": [0, 0]}), "no 'actions', and holds action"),
    ],
)
def test_a_misfit_is_found_on_one_observation(tmp_path, reply, cause):
    with stranger(reply) as policy, pytest.raises(ModelUnavailableError, match=cause):
        run(GYM, tmp_path, policy.address, **ONE)
    assert len(policy.seen) == 1


def test_a_key_is_sent_and_never_stored_even_if_the_server_repeats_it(tmp_path, monkeypatch):
    def reply(seen):
        if len(policy.seen) == 2:
            raise PermissionError(KEY)
        return homing(seen)

    monkeypatch.setenv("RUNGWISE_POLICY_KEY", KEY)
    with stranger(reply, {"you": KEY}) as policy:
        result = run(GYM, tmp_path, policy.address, DECLARED, **ONE)
    assert set(policy.keys) == {f"Api-Key {KEY}"}
    assert "PermissionError('***')" in result.details()[0][0].text
    assert not any(KEY.encode() in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())


@pytest.mark.parametrize("address", ["ws://me:KEY@localhost:1", "ws://localhost:1/KEY/policy"])
def test_a_key_in_an_address_is_refused_before_it_is_stored_or_shown(bench, address):
    key = "3fa85f6457174562b3fc"
    ran = bench.rungwise("run", "gym", "--model", address.replace("KEY", key))
    assert (ran.status, key in ran.out + ran.err) == (2, False)
    assert not list(bench.folder.rglob("*.json"))


# The shape of LeRobot's interface, around a policy that tells how many steps it has seen since its
# reset. perf/outside_lerobot.py runs the real library.
STAND_IN = """
import torch
from types import SimpleNamespace as Thing

class Part:
    def __init__(self, work=None): self.work, self.count = work, 0
    def __call__(self, value): return self.work(value)
    def reset(self): self.count = 0
    def eval(self): return self
    def select_action(self, batch):
        print("Libraries print.")
        assert batch["observation.image"].shape == (1, 3, 8, 8)
        assert batch["observation.image"].max() == 1 and batch["was_normalised"]
        self.count += 1
        return torch.tensor([[self.count, 0.0]])

features = {"observation.image": Thing(shape=(3, 8, 8)), "observation.state": Thing(shape=(2,))}
config = Thing(
    type="act", device="cpu", n_obs_steps=1, input_features=features,
    image_features=["observation.image"], __post_init__=lambda: None,
)
PreTrainedConfig = Thing(from_pretrained=lambda folder: config)
get_policy_class = lambda kind: Thing(
    from_pretrained=lambda folder, config: Part(), load_state_dict=None
)
def make_pre_post_processors(config, **options):
    return Part(lambda batch: {**batch, "was_normalised": True}), Part(lambda action: action / 4)
"""


@pytest.fixture
def checkpoint(tmp_path):
    folder = tmp_path / "training/checkpoints/last/pretrained_model"
    folder.mkdir(parents=True)
    for name in ("config.json", "policy_preprocessor.json"):
        (folder / name).write_text(json.dumps({"type": "act"}))
    save_file({"weight": np.zeros(1)}, folder / "model.safetensors")
    return tmp_path / "training"


def test_a_lerobot_checkpoint_is_normalised_and_reset_for_each_episode(
    tmp_path, checkpoint, monkeypatch
):
    site = tmp_path / "site"
    files = {"lerobot/configs/policies.py": STAND_IN, "lerobot/policies/factory.py": STAND_IN}
    files |= {"lerobot/processor.py": "", "lerobot/utils/import_utils.py": ""}
    for name, text in {**files, "lerobot-0.dist-info/METADATA": "Version: 0"}.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    monkeypatch.setenv("PYTHONPATH", str(site))
    settings = {**ONE, "max_steps": 3}
    model = Model(label="act", spec=f"lerobot:{checkpoint}", settings={"python": sys.executable})
    with serving(checkpoint_service(model)) as address:
        bridged = run(GYM, tmp_path, address, **settings)
    expected = iter(np.array([1, *[1, 2, 3] * 3]) / 4)
    with stranger(lambda _: [[next(expected), 0]]) as policy:
        scripted = run(GYM, tmp_path, policy.address, DECLARED, **settings)
    assert bridged.trials["metrics.return"].equals(scripted.trials["metrics.return"])


def test_a_checkpoint_that_cannot_run_says_what_to_do(tmp_path, checkpoint):
    with pytest.raises(UsageError, match=r"LeRobot is not installed.*model\.python"):
        run(GYM, tmp_path, f"lerobot:{checkpoint}", **ONE)
    with pytest.raises(UsageError, match="neither a Python nor"):
        run(GYM, tmp_path, f"lerobot:{checkpoint}", {"python": str(checkpoint)}, **ONE)
    next(checkpoint.rglob("policy_preprocessor.json")).unlink()
    with pytest.raises(ModelUnavailableError, match="holds its normalisation"):
        run(GYM, tmp_path, f"lerobot:{checkpoint}", **ONE)
