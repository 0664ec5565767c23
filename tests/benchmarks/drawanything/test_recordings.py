"""The authors' zarr recordings: our pixels against theirs, and `--source`."""

import shutil
import zipfile

import numpy as np
import pytest

from rungwise.benchmarks.drawanything import BENCHMARK, tables
from rungwise.benchmarks.drawanything.drawings.demonstrator import demonstrations_of
from rungwise.benchmarks.drawanything.drawings.procedural import procedural_drawings
from rungwise.benchmarks.drawanything.drawings.recordings import read_recordings
from rungwise.benchmarks.drawanything.drawings.sources import recordings_of
from rungwise.benchmarks.drawanything.simulation import trajectory_of
from rungwise.benchmarks.drawanything.simulator.canvas import NEVER, inked_at
from rungwise.core.errors import UsageError
from rungwise.episodes.arrays.replay_buffer import ReplayBuffer
from rungwise.lab.planner import FailedCheckError, evaluate
from rungwise.robots.records import read_rollouts
from support.arrays import write_buffer
from support.hub import hub  # noqa: F401
from support.recordings import evaluation

# What the authors' environment gives for the seeds 0, 1 and 10,000: angle, x and y.
PAPER_STARTS = {0: (0.215139, 222, 97), 1: (0.018569, 87, 285), 10: (0.026217, 190, 103)}


@pytest.fixture(scope="module")
def authors_file(shared_data):
    return shared_data("demonstrations/zarr-bpp-draw/procedural_1_2.zarr.zip")


def score(home, source, model="expert", **settings):
    settings = {"data": {"tasks": 1}, "seen_tasks": 0, "max_steps": 400} | settings
    return evaluate(evaluation(BENCHMARK, home, source, model, **settings))


def arrays_of(*names):
    """A short demonstration of another drawing for each name. Only its last image has ink."""
    drawings = procedural_drawings("recorded", len(names), (1, 1))
    episodes = [demonstrations_of(drawing, 1)[0][0] for drawing in drawings]
    lengths = [len(episode.actions) for episode in episodes]
    ends = np.cumsum(lengths)
    images = np.full((ends[-1], 512, 512, 3), 255, np.uint8)
    for episode, end in zip(episodes, ends, strict=True):
        images[end - 1, inked_at(episode.pens()[:-1]) != NEVER, :2] = 0
    return {
        "data/action": np.vstack([episode.actions for episode in episodes]),
        "data/agent_pos": np.vstack([episode.pens()[:-1, :2] for episode in episodes]),
        "labels/boundary_angle": np.repeat([episode.angle for episode in episodes], lengths),
        "labels/drawing_image": images,
        "meta/episode_ends": ends,
        "meta/task_data_ends": ends,
        "meta/task_lengths": lengths,
        "meta/task_names": names,
    }


def test_pen_ink_and_images_match_the_authors_own_frames(authors_file):
    """Their images are lossy JPEG XL, so a few pixels at the edges differ."""
    buffer = ReplayBuffer(authors_file)
    (recordings,) = read_recordings([authors_file])[0].values()
    assert len(recordings) == 2
    for recording in recordings:
        episode, last = recording.episode, recording.last_row
        rows = np.arange(last + 1 - len(episode.actions), last + 1)
        pens = episode.pens()[:-1]
        assert pens[:, :2] == pytest.approx(buffer.array("data/agent_pos").take(rows), abs=1e-3)

        ours, theirs = inked_at(pens) != NEVER, recording.images.take(rows[-1:])[0, ..., 0] < 128
        assert (ours & theirs).sum() / (ours | theirs).sum() >= 0.999

        images = buffer.array("data/image").take(rows[::10]).astype(int)
        assert np.abs(episode.frames(224)[:-1:10] - images).mean() < 0.4


def test_the_authors_file_is_scored_from_the_papers_starts_with_its_own_prompts(
    authors_file, tmp_path
):
    result = score(tmp_path, authors_file, rollouts=11)
    (prompts,) = tables.read_episodes(result.artifact("prompts")).values()
    rollouts = list(map(trajectory_of, read_rollouts(result.artifact("rollouts")).rollouts))

    assert sum(len(prompt.actions) for prompt in prompts) == 158
    for sample, start in PAPER_STARTS.items():
        assert (rollouts[sample].angle, *rollouts[sample].start) == pytest.approx(start, abs=1e-5)
    assert result.headline.score < 1
    assert result.scope.stand_in is None
    assert result.scope.notes == ["The paper's protocol has --set rollouts=32; this run has 11."]


def test_zipped_unzipped_and_hub_copies_score_alike(authors_file, tmp_path, hub):  # noqa: F811
    (published := tmp_path / "published").mkdir()
    shutil.copy(authors_file, published / "eval_handmade.zarr.zip")
    (published / "procedural_2000_10.zarr.zip").write_text("a training set")
    hub.publish("lab/drawings", published)
    zipfile.ZipFile(authors_file).extractall(tmp_path / "unzipped.zarr")

    sources = [authors_file, tmp_path / "unzipped.zarr", published, "hf:lab/drawings"]
    results = [score(tmp_path / "home", source, hub=hub) for source in sources]

    assert len({(r.headline.score, r.scope.data_digest) for r in results}) == 1
    assert hub.sent == ["eval_handmade.zarr.zip"]


def test_a_hub_data_set_without_the_test_set_is_refused(tmp_path, hub):  # noqa: F811
    (folder := tmp_path / "published").mkdir()
    (folder / "README.md").write_text("nothing")
    hub.publish("lab/other", folder)
    with pytest.raises(UsageError, match=r"has no eval_handmade\.zarr\.zip"):
        recordings_of("hf:lab/other", hub.resource)


def test_each_rollout_is_scored_against_the_stored_image_of_its_own_prompt(tmp_path):
    """Two people's versions of one drawing may differ widely, and the expert follows each."""
    write_buffer(tmp_path / "mine" / "draw_a.zarr", arrays_of("draw a", "draw a"))
    assert score(tmp_path, tmp_path / "mine").trials["metrics.error_px"].max() < 1.5

    policy = score(tmp_path, tmp_path / "mine", "bpp", max_steps=12)
    assert policy.trials["condition"].tolist().count("wrong-prompt") == 1


def test_a_target_that_the_actions_do_not_draw_stops_the_run(tmp_path):
    arrays = arrays_of("draw a")
    arrays["labels/drawing_image"] = arrays["labels/drawing_image"][:, ::-1, ::-1]
    with pytest.raises(FailedCheckError, match=r"demonstration 1 \(draw a\): replaying its"):
        score(tmp_path, write_buffer(tmp_path / "turned.zarr", arrays))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("labels/drawing_image", lambda images: images[:, :96, :96], "needs labels/drawing_image"),
        ("data/action", lambda actions: actions[:, :2], "needs data/action"),
        ("data/action", lambda actions: actions * (1, 1, 0), "the pen is never down"),
        ("data/action", lambda actions: actions * np.nan, "not a finite number"),
        ("data/action", lambda actions: actions * (1e15, 1, 1), "an action leads there"),
        ("labels/boundary_angle", lambda angles: angles * 0 + 30, "must be in radians"),
        ("meta/task_data_ends", lambda ends: ends + 1, "pass the"),
    ],
)
def test_each_fault_is_named(tmp_path, name, change, message):
    arrays = arrays_of("draw a")
    file = write_buffer(tmp_path / "bad.zarr", arrays | {name: change(arrays[name])})
    by_task, (finding,) = read_recordings([file])
    assert not by_task
    assert finding.where.startswith("bad.zarr")
    assert message in finding.message


@pytest.mark.parametrize(
    "chunk", ["data/action/1.0", "labels/boundary_angle/1", "meta/task_names/0"]
)
def test_a_lost_chunk_is_not_read_as_zeros(tmp_path, chunk):
    file = write_buffer(tmp_path / "cut.zarr", arrays_of("draw a"))
    (file / chunk).unlink()
    (finding,) = read_recordings([file])[1]
    assert finding.where == f"cut.zarr/{chunk.rpartition('/')[0]}"
    assert "a chunk is missing" in finding.message


def test_check_reads_recordings_as_a_run_does(authors_file, tmp_path):
    report = BENCHMARK.check(authors_file, {})
    assert (report.counts, report.findings) == ({"drawings": 1, "demonstrations": 2}, [])

    arrays = arrays_of("draw a")
    arrays["labels/drawing_image"] = arrays["labels/drawing_image"][..., ::-1]
    (finding,) = BENCHMARK.check(write_buffer(tmp_path / "bgr.zarr", arrays), {}).findings
    assert "no blue ink. It must be RGB" in finding.message


def test_a_corrected_angle_is_rolled_out_again(tmp_path):
    arrays = arrays_of("draw a")
    for turn in (0.5, 0):
        angles = {"labels/boundary_angle": arrays["labels/boundary_angle"] + turn}
        file = write_buffer(tmp_path / "mine.zarr", arrays | angles)
        assert score(tmp_path, file).headline.score < 1.5
