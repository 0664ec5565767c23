"""The video and audio needles, with stand-in models that find the needle in what they are sent."""

import io
import shutil
import wave
from functools import partial

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from rungwise.benchmarks.needle import BENCHMARK, prose
from rungwise.benchmarks.needle.media import audio, tasks
from rungwise.benchmarks.needle.media.filler import MediaFiller, MediaPrompts
from rungwise.core.errors import UsageError
from rungwise.core.utils.videos import write_video
from rungwise.language import Prompt
from support import probes
from support.language import Lab, shown
from support.media import media_in, seeing
from support.servers import OpenAIServer

run = partial(probes.run, benchmark=BENCHMARK)
needs_espeak = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")
RATE = 16_000


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path / "home")


def pixels(frame):
    return np.asarray(Image.open(io.BytesIO(frame)).convert("L"))


def write_wav(path, samples, rate=RATE, channels=1):
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, 2, rate, 0, "NONE", ""))
        file.writeframes(np.repeat(samples, channels).astype("<i2").tobytes())
    return path


def test_a_users_video_is_sent_at_one_frame_a_second_with_one_caption(lab, tmp_path):
    seconds = (np.full((96, 128, 3), 60 + 6 * (n // 5), np.uint8) for n in range(5 * 30))
    write_video(film := tmp_path / "film.mp4", seconds, fps=5)
    own = {"modality": "video", "lengths": "5"}
    with OpenAIServer(seeing(lambda call: "None of the frames shows one.")) as server:
        result = run(lab, source=film, own=own, url=server.url)
    captioned = []
    for call in server.calls:
        frames = list(map(pixels, media_in(call)))
        assert np.diff([int(frame[-1, -1]) for frame in frames]) == pytest.approx([6] * 4, abs=2)
        captioned.append([n for n, frame in enumerate(frames) if frame[0, 0] < 20])
    assert sorted(captioned) == [[], [0], [2], [4]]
    assert dict(result.trials.groupby("condition")["metrics.accuracy"].mean()) == {
        "single": 0,
        "no-needle": 1,
    }
    (heat_map,) = probes.section(BENCHMARK, [result], "By length and depth")
    assert [row[0] for row in heat_map.rows] == ["0%", "50%", "100%"]
    assert "seconds" in heat_map.caption


def test_a_longer_length_asks_only_for_its_own_cells(lab):
    with OpenAIServer(seeing(lambda call: "none")) as server:
        for lengths in ("2", "2,40"):
            run(lab, own={"modality": "video", "lengths": lengths}, url=server.url)
    assert sorted(len(media_in(call)) for call in server.calls) == [2] * 4 + [40] * 4


@pytest.mark.parametrize(("spec", "score"), [("expert", 1), ("random", 0)])
def test_the_references_mark_the_top_and_the_floor(lab, spec, score):
    trials = run(lab, spec=spec, own={"modality": "video", "repeats": 4}).trials
    assert trials["metrics.accuracy"].mean() == pytest.approx(score, abs=0.1)


@pytest.mark.parametrize(
    ("word", "reply", "score"),
    [
        ("lemon", 'It is "Lemon".', 1),
        ("lemon", "lemonade", 0),
        (None, "None.", 1),
        (None, "The recording doesn’t mention one.", 1),
        (None, 'The secret word is "circle".', 0),
        (None, "", 0),
        (None, 'The secret word is "circle", but I can\'t be sure.', 0),
        (None, "The secret word is circle. It doesn't appear again.", 0),
        (None, 'The secret word is "none".', 1),
        (None, "The secret word is not shown. The camera only pans.", 1),
        ("camera", "None. The camera only pans over a field.", 0),
        ("lemon", "No other frame has text, but here the word is **lemon**.", 1),
        ("lemon", "Lemon, though the later frames don't show it.", 1),
    ],
)
def test_scoring(word, reply, score):
    spec = tasks.MediaSpec(task="", length_s=1, start=0, depth=None, word=word)
    assert tasks.score_reply(spec, reply).metrics["accuracy"] == score


def test_no_secret_word_is_in_the_generated_filler():
    from itertools import islice
    from random import Random

    text = "".join(islice(prose.filler(Random(0)), 2000)).lower()
    assert not [word for word in tasks.WORDS if word in text]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(10, 125), st.sampled_from([0, 0.25, 0.49, 0.5, 0.75, 0.99, 1]))
def test_the_spoken_needle_is_whole_near_its_depth_and_within_one_clip(length_s, depth):
    needle = np.ones(3 * RATE, np.int16).tobytes()
    samples = audio.haystack([bytes(2 * audio.CLIP_SAMPLES)] * 5, length_s, needle, depth)
    heard = np.flatnonzero(samples)
    assert (len(samples), len(heard)) == (length_s * RATE, 3 * RATE)
    assert heard[0] // audio.CLIP_SAMPLES == heard[-1] // audio.CLIP_SAMPLES
    assert heard[0] / RATE - 0.5 == pytest.approx(depth * (length_s - 4), abs=4)


@pytest.mark.parametrize("clips", [1, 9])
def test_no_two_prompts_of_a_cell_are_the_same(clips):
    overrides = {"modality": "audio", "lengths": "10", "tasks": "no-needle", "repeats": 9}
    settings = BENCHMARK.resolve_settings("cpu", overrides)
    noise = [np.random.default_rng(n).bytes(2 * audio.CLIP_SAMPLES) for n in range(clips)]
    build = MediaPrompts(MediaFiller("audio", noise)).build
    items = list(tasks.items_of(settings, "noise"))
    assert len({build(item, Prompt("")).media[0].digest for item in items}) == 9
    assert tasks.clips_needed(settings) == 9


@pytest.mark.parametrize("modality", ["text", "audio"])
def test_a_link_out_of_the_folder_is_not_followed(tmp_path, modality):
    (folder := tmp_path / "source").mkdir()
    for path in (folder / "a", tmp_path / "private"):
        if modality == "text":
            path.write_text("Some words. " * 20)
        else:
            write_wav(path, np.zeros(30 * RATE))
    (folder / "b").symlink_to(tmp_path / "private")
    report = BENCHMARK.check(folder, {"modality": modality})
    assert report.findings[0].code == "outside-link"
    assert report.counts.get("documents") == 1 or report.counts["seconds_used"] == 30


def test_a_folder_of_recordings_is_joined_and_resampled(tmp_path):
    write_wav(tmp_path / "a.wav", np.full(20 * 44_100, 1000), 44_100, channels=2)
    write_wav(tmp_path / "b.wav", np.full(20 * 8000, -1000), 8000)
    (tmp_path / "notes.docx").write_bytes(b"no sound")
    filler = MediaFiller.make(tmp_path, BENCHMARK.resolve_settings("cpu", {"modality": "audio"}))
    (clip,) = (np.frombuffer(clip, np.int16) for clip in filler.clips)
    assert np.sign(clip[[19 * RATE, 21 * RATE]]).tolist() == [1, -1]
    assert [finding.code for finding in filler.findings] == ["unreadable", "repeated-media"]


@pytest.mark.parametrize(
    ("name", "modality", "cause"),
    [
        ("short.wav", "audio", "less than 30 seconds of audio"),
        ("short.wav", "video", "less than 2 seconds of video"),
        ("short.wav", "text", "--set modality=audio"),
        ("broken.mp4", "video", "cannot be read as video"),
        ("raw.h264", "video", "its frames have no times"),
        ("list.ffconcat", "audio", "cannot be read as audio"),
    ],
)
def test_a_source_that_will_not_do_is_named_with_the_cause(tmp_path, name, modality, cause):
    write_wav(tmp_path / "short.wav", np.zeros(RATE))
    with av.open(tmp_path / "raw.h264", "w") as file:
        stream = file.add_stream("h264", 1, width=16, height=16)
        frames = (av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8)) for _ in range(3))
        file.mux([packet for frame in (*frames, None) for packet in stream.encode(frame)])
    (tmp_path / "broken.mp4").write_bytes(bytes(100))
    (tmp_path / "list.ffconcat").write_text("ffconcat version 1.0\n" + "file short.wav\n" * 40)
    (finding,) = BENCHMARK.check(tmp_path / name, {"modality": modality}).findings
    assert (finding.severity, cause in finding.message) == ("error", True), finding.message


def test_settings_that_do_not_suit_the_modality_are_refused():
    with pytest.raises(UsageError, match="only the tasks single and no-needle"):
        BENCHMARK.resolve_settings("cpu", {"modality": "video", "tasks": "many"})
    with pytest.raises(UsageError, match="from 10 to 37,800 seconds"):
        BENCHMARK.resolve_settings("cpu", {"modality": "audio", "lengths": "128000"})


@needs_espeak
def test_whisper_lets_a_text_model_find_the_spoken_word_and_transcribes_once(lab):
    def listener(call):
        assert not media_in(call)
        return next((word for word in tasks.WORDS if word in call.prompt.lower()), "none")

    own = {"modality": "audio", "lengths": "10", "depths": "50"}
    with OpenAIServer(listener) as server:
        model = {"url": server.url, "transcriber": "openai/whisper-tiny"}
        preview = run(lab, own=own, then=BENCHMARK.preview, **model)
        result = run(lab, own=own, **model)
        run(lab, spec="openai:another", own=own, **model)
    assert "not transcribed yet" in preview.example
    assert list(result.trials["metrics.accuracy"]) == [1, 1]
    heard = shown(result, "With the transcript").partition("</transcript>")[0]
    assert "secretkeywordis" in "".join(filter(str.isalpha, heard.lower()))
    assert sum("Transcribing" in note for note in lab.progress.said) == 1
