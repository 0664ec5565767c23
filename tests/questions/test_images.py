"""Problems with images, in the layouts in which sets publish them."""

import json
from base64 import b64encode

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rungwise.core.errors import ModelUnavailableError
from rungwise.report.path_shortener import PathShortener
from rungwise.report.rows import write_trials
from support.harp import write_rows
from support.media import colour_of, media_in, picture, seeing
from support.questions import checked, codes, run_questions
from support.servers import OpenAIServer

RED, BLUE = picture("red"), picture("blue", "JPEG")


@pytest.fixture
def server():
    def name_colours(call):
        return f"Answer: {' '.join(map(colour_of, media_in(call))) or 'none'}"

    with OpenAIServer(seeing(name_colours)) as running:
        yield running


def uri(content):
    return f"data:image/png;base64,{b64encode(content).decode()}"


def chat(content, padding=""):
    parts = [
        {"type": "image_url", "image_url": {"url": uri(content)}},
        {"text": f"Colour?{padding}"},
    ]
    return {"question": [{"role": "user", "content": parts}]}


LAYOUTS = {
    "path": lambda name, content: {"image": f"images/{name}"},
    "name in images/": lambda name, content: {"file_name": name},
    "Windows path": lambda name, content: {"figure": f"images\\{name}"},
    "list as text": lambda name, content: {"images": f"['images/{name}']"},
    "data URI": lambda name, content: {"image": uri(content), "image_preview": uri(RED)},
    "Base64": lambda name, content: {"image": b64encode(content).decode()},
    "struct": lambda name, content: {"image": {"bytes": content, "path": "gone.png"}},
    "list of structs": lambda name, content: {"images": [{"bytes": content, "path": None}]},
    "MathVista": lambda name, content: {"image": "x/1.jpg", "decoded_image": {"bytes": content}},
    "LLaVA": lambda name, content: {"question": "<image>\nColour?", "image": name},
    "OlympiadBench": lambda name, content: {"question": "Colour of <img_42>?", "image_1": name},
    "Markdown": lambda name, content: {"question": f"Colour of ![this](images/{name})?"},
    "LaTeX": lambda name, content: {"question": f"\\includegraphics[scale=1]{{{name}}} Colour?"},
    "image_id": lambda name, content: {"image_id": name, "mask": "a.png", "ans_img": "a.png"},
    "source_image": lambda name, content: {"source_image": name},
    "Base64 list as text": lambda name, content: {"image": str([b64encode(content).decode()])},
    "struct as text": lambda name, content: {"image": str({"bytes": content, "path": None})},
    "chat as long text": lambda name, content: {
        "question": json.dumps(chat(content, " " * 30_000)["question"])
    },
    "chat": lambda name, content: chat(content),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_one_question_on_two_images_is_two_problems(tmp_path, server, layout):
    (tmp_path / "images").mkdir()
    rows = []
    for colour, name, content in [("red", "a.png", RED), ("blue", "b.JPG", BLUE)]:
        (tmp_path / "images" / name).write_bytes(content)
        rows.append({"question": "Colour?", "answer": colour, **LAYOUTS[layout](name, content)})
    pq.write_table(pa.Table.from_pylist(rows), path := tmp_path / "set.parquet")
    result = run_questions(tmp_path, server, path)
    assert list(result.trials["metrics.accuracy"]) == [1, 1]
    assert sorted(media_in(call) for call in server.calls) == [[RED], [BLUE]]


def test_mmmus_markers_place_images_in_the_question_and_its_options(tmp_path, server):
    row = {
        "id": "validation_Art_1",
        "question": "Which is like <image 3>?",
        "options": "['<image 1>', 'None']",
        "explanation": "See <image 2>.",
        **{
            f"image_{n}": {"bytes": picture(c), "path": f"{n}.png"}
            for n, c in [(1, "red"), (2, "lime"), (3, "blue")]
        },
        "image_4": None,
        "answer": "A",
    }
    pq.write_table(pa.Table.from_pylist([row]), path := tmp_path / "set.parquet")
    result = run_questions(tmp_path, server, path)
    (call,) = server.calls
    parts = [part.get("text", "IMAGE") for part in call.body["messages"][0]["content"]]
    assert "".join(parts).startswith("Which is like IMAGE?\n(A) IMAGE\n(B) None")
    assert list(map(colour_of, media_in(call))) == ["blue", "red"]

    (bundle := tmp_path / "bundle").mkdir()
    assert write_trials(result, [None], bundle, PathShortener([]))
    assert sorted(colour_of(file.read_bytes()) for file in bundle.glob("*.png")) == ["blue", "red"]
    assert len(list((tmp_path / "home").rglob("*.png"))) == 2


def test_only_the_problem_whose_image_changed_is_asked_again(tmp_path, server):
    rows = [{"id": n, "question": "Colour?", "image": f"{n}.png", "answer": "red"} for n in "abc"]
    path = write_rows(tmp_path / "set.jsonl", rows)
    (tmp_path / "a.png").write_bytes(RED)

    def scores():
        return list(run_questions(tmp_path, server, path).trials["metrics.accuracy"])

    assert scores() == [1]
    (tmp_path / "b.png").write_bytes(BLUE)
    assert scores() == [1, 0]
    (tmp_path / "b.png").write_bytes(picture("darkred"))
    assert (scores(), len(server.calls)) == ([1, 1], 3)


def test_each_file_of_a_folder_has_its_own_images(tmp_path, server):
    for colour in ("red", "blue"):
        (folder := tmp_path / "set" / "test" / colour).mkdir(parents=True)
        (folder / "1.png").write_bytes(picture(colour))
        write_rows(folder / "data.jsonl", [{"question": "?", "image": "1.png", "answer": colour}])
    assert list(run_questions(tmp_path, server, tmp_path / "set").trials["metrics.accuracy"]) == [
        1,
        1,
    ]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("../outside.png", "not a file inside the set's folder"),
        ("{root}/outside.png", "not a file inside the set's folder"),
        ("link.png", "not a file inside the set's folder"),
        ("x" * 300 + ".png", "not a file inside the set's folder"),
        ("{url}/a.png", "is a URL, and Rungwise does not download"),
        ("cut.png", "cannot be read: it is damaged"),
        ("{url}/download/17", "is a URL, and Rungwise does not download"),
        ("speech.wav", "it is not a PNG"),
        ("figure.pdf", "not a file inside the set's folder"),
        ("drawing.svg", "it is not a PNG"),
        ("data:image/png;base64,AAAA", "it is not a PNG"),
    ],
    ids=lambda text: text[:20],
)
def test_a_row_whose_image_cannot_be_sent_is_set_aside(tmp_path, server, name, cause):
    (folder := tmp_path / "set").mkdir()
    (tmp_path / "outside.png").write_bytes(RED)
    (folder / "link.png").symlink_to(tmp_path / "outside.png")
    (folder / "cut.png").write_bytes(picture("red", size=(300, 300))[:200])
    (folder / "speech.wav").write_bytes(b"RIFF")
    (folder / "drawing.svg").write_text("<svg/>")
    image = name.format(root=tmp_path, url=server.url)
    rows = [
        {"question": "Q?", "answer": 1, "image": "N/A"},
        {"question": "R?", "answer": 2, "image": image},
    ]
    report = checked(folder, rows)
    assert (report.counts["problems"], codes(report)) == (1, {"missing-picture": "warning"})
    assert cause in report.findings[0].message
    assert not server.connections


def test_a_text_model_is_refused_and_told_how_to_take_the_rest(tmp_path):
    rows = [{"question": "Colour?", "answer": c, "image": uri(picture(c))} for c in ("red", "blue")]
    path = write_rows(tmp_path / "set.jsonl", [*rows, {"question": "Snow?", "answer": "white"}])
    with OpenAIServer(lambda call: "Answer: white") as server:
        with pytest.raises(ModelUnavailableError, match="--set images=false"):
            run_questions(tmp_path, server, path)
        result = run_questions(tmp_path, server, path, images=False)
    assert list(result.trials["metrics.accuracy"]) == [1]


@pytest.mark.parametrize(("solution", "sent"), [("Look.", [BLUE, RED]), ("See <image>.", [RED])])
def test_an_image_without_a_marker_is_sent_unless_it_is_the_solutions(
    tmp_path, server, solution, sent
):
    row = {"question": "<image> Same?", "images": [uri(RED), uri(BLUE)], "solution": solution}
    run_questions(tmp_path, server, write_rows(tmp_path / "set.jsonl", [row | {"answer": "no"}]))
    assert media_in(server.calls[0]) == sent


def test_what_only_looks_like_an_image_stays_text(tmp_path):
    (tmp_path / "cat.png").write_bytes(RED)
    rows = [
        {"question": "What does `![a](gone.png)` do?", "options": ["x", "y"], "answer": "A"},
        {"question": "Which is lossless?", "options": ["a.png", "a.jpg"], "answer": "A"},
        {"question": "Which is a cat?", "options": ["cat.png", "dog.png"], "answer": "A"},
        {"question": "Area of ![](gone.png)?", "options": ["1", "2"], "answer": "A"},
    ]
    report = checked(tmp_path, rows)
    assert (report.counts["problems"], report.counts["set_aside"]) == (2, 2)
    assert "the options are images" in report.findings[0].message


def test_a_snapshot_in_hugging_faces_cache_has_its_images(tmp_path):
    (folder := tmp_path / "snapshots" / "abc").mkdir(parents=True)
    (tmp_path / "blobs").mkdir()
    (tmp_path / "blobs" / "1f").write_bytes(RED)
    (folder / "a.png").symlink_to("../../blobs/1f")
    rows = [{"question": q, "answer": 1, "image": q} for q in ("a.png", "../../blobs/1f")]
    assert checked(folder, rows).counts == {"problems": 1, "with_images": 1, "set_aside": 1}
