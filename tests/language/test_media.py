"""Images and audio reach each kind of model, or the model is refused."""

import io
import json
from base64 import b64decode, b64encode

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from rungwise.core.errors import ModelUnavailableError, RunStoppedError
from rungwise.language import Item, LanguageModels, Media, Message, Prompt, Sampling
from rungwise.language.local import vision
from rungwise.language.media import sample_media
from support.media import media_in, picture, seeing
from support.servers import (
    AnthropicServer,
    GeminiServer,
    OllamaServer,
    OpenAIServer,
    Raw,
    ResponsesServer,
    Say,
)
from support.sums import Sums

RED, BLUE, TONE = Media.image(picture("red")), Media.image(picture("blue")), sample_media("audio")
RED_64, TONE_64 = (b64encode(media.read()).decode() for media in (RED, TONE))
SEES = seeing(lambda call: "4")


def asking(text, *media):
    class WithMedia(Sums):
        def items(self, evaluation):
            return [Item(id="1", text=text, data={"media": [each.digest for each in media]})]

        def prompts(self, item, settings):
            return [Prompt(text, media=media, sampling=Sampling(max_tokens=16))]

    return {"benchmark": WithMedia()}


def test_media_go_at_their_markers_or_else_first():
    message = Message("user", "Is <image 2> loud? <audio 1>\n", [RED, TONE, BLUE])
    assert message.parts() == [RED, "Is ", BLUE, " loud? ", TONE]
    twice = Message("user", "<image 1> What is in <image 1>?", [RED])
    assert twice.parts() == ["<image 1>", RED, " What is in <image 1>?"]


@settings(max_examples=60, derandomize=True)
@given(st.lists(st.sampled_from(["a", " ", "<image 1>", "<image 2>", "<image 3>", "<audio 1>"])))
def test_each_medium_is_sent_exactly_once_whatever_the_text(pieces):
    parts = Message("user", "".join(pieces), [RED, BLUE, TONE]).parts()
    assert sorted(p.digest for p in parts if isinstance(p, Media)) == sorted(
        media.digest for media in (RED, BLUE, TONE)
    )
    assert "".join(p for p in parts if isinstance(p, str)).count("3") == pieces.count("<image 3>")


def by_openai(url):
    from openai import OpenAI
    from openai.types import chat
    from pydantic import TypeAdapter

    content = [
        {"type": "text", "text": "See "},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{RED_64}"}},
        {"type": "input_audio", "input_audio": {"data": TONE_64, "format": "wav"}},
    ]
    content = TypeAdapter(list[chat.ChatCompletionContentPartParam]).validate_python(content)
    messages = [{"role": "user", "content": content}]
    OpenAI(base_url=url, api_key="k").chat.completions.create(model="m", messages=messages)


def by_responses(url):
    from openai import OpenAI
    from openai.types.responses import ResponseInputContentParam
    from pydantic import TypeAdapter

    content = [
        {"type": "input_text", "text": "See "},
        {"type": "input_image", "image_url": f"data:image/png;base64,{RED_64}", "detail": "auto"},
    ]
    content = TypeAdapter(list[ResponseInputContentParam]).validate_python(content)
    messages = [{"role": "user", "content": content}]
    OpenAI(base_url=url, api_key="k").responses.create(model="m", input=messages)


def by_anthropic(url):
    from anthropic import Anthropic, types

    file = io.BytesIO(RED.read())  # the SDK encodes it only if it finds it in the right place
    source = types.Base64ImageSourceParam(type="base64", media_type="image/png", data=file)
    content = [{"type": "text", "text": "See "}, {"type": "image", "source": source}]
    messages = [{"role": "user", "content": content}]
    Anthropic(base_url=url, api_key="k").messages.create(model="m", max_tokens=9, messages=messages)


def by_gemini(url):
    from google.genai import Client, types

    media = [types.Part.from_bytes(data=m.read(), mime_type=m.mime_type) for m in (RED, TONE)]
    with Client(api_key="k", vertexai=False, http_options={"base_url": url}) as client:
        client.models.generate_content(model="m", contents=["See ", *media])


def in_one_spelling(value):
    """Google's API takes names in snake or camel case, and either alphabet of Base64."""
    if isinstance(value, dict):
        return {k.replace("_", "").lower(): in_one_spelling(v) for k, v in value.items()}
    if isinstance(value, list):
        return list(map(in_one_spelling, value))
    return value.replace("-", "+").replace("_", "/")


@pytest.mark.parametrize(
    ("vendor", "kind", "ask", "field", "media"),
    [
        ("openai", OpenAIServer, by_openai, "messages", [RED, TONE]),
        ("openai", ResponsesServer, by_responses, "input", [RED]),
        ("anthropic", AnthropicServer, by_anthropic, "messages", [RED]),
        ("gemini", GeminiServer, by_gemini, "contents", [RED, TONE]),
    ],
)
def test_media_are_sent_as_the_sdk_sends_them(lab, vendor, kind, ask, field, media):
    text = "See <image 1>" + "<audio 1>" * (TONE in media)
    with kind(SEES) as server:
        lab.run(f"{vendor}:m", url=server.url, **asking(text, *media))
        ask(server.url)
    spelt = in_one_spelling if vendor == "gemini" else list
    ours, theirs = (spelt(call.body[field]) for call in server.calls)
    assert ours == theirs


def test_ollama_gets_media_in_place_and_only_those_that_it_lists(lab):
    with OllamaServer(SEES) as server:
        server.capabilities = ["completion", "vision"]
        lab.run(url=server.url, **asking("<image 2> or <image 1>?", BLUE, RED))
        with pytest.raises(ModelUnavailableError, match="capabilities as completion, vision"):
            lab.run(url=server.url, **asking("Hear", TONE))
    (message,) = server.calls[0].body["messages"]
    assert (message["content"], message["images"][0]) == ("[img] or [img]?", RED_64)


def rejects_media(call):
    error = {"error": {"message": "m is not a multimodal model"}}
    return Raw(400, error) if media_in(call) else "4"


@pytest.mark.parametrize(
    ("vendor", "kind", "respond", "media", "own", "cause"),
    [
        ("openai", OpenAIServer, rejects_media, RED, {}, "not a multimodal model"),
        ("openai", OpenAIServer, lambda call: "4", RED, {}, "same reply and token count"),
        ("openai", OpenAIServer, SEES, RED, {"api": "completion"}, "sends only text"),
        ("anthropic", AnthropicServer, SEES, TONE, {}, "no audio input. Set model.transcriber"),
        ("openai", ResponsesServer, SEES, TONE, {}, "no audio input"),
    ],
)
def test_a_model_that_cannot_take_a_medium_gets_no_score(
    lab, vendor, kind, respond, media, own, cause
):
    with kind(respond) as server, pytest.raises(ModelUnavailableError, match=cause):
        lab.run(f"{vendor}:m", url=server.url, **own, **asking("Look", media))
    assert not server.calls


def test_media_are_keyed_by_content_and_stay_out_of_journals_and_probes(lab):
    with OpenAIServer(SEES) as server:
        for image in (RED, Media.image(picture("red")), BLUE):
            lab.run(url=server.url, **asking("Look", image))
    assert [media_in(call) for call in server.calls] == [[RED.read()], [BLUE.read()]]
    assert RED_64.encode() not in lab.stored_bytes()


def test_a_dry_run_and_a_budget_count_media(lab):
    prices = {"input_usd_per_mtok": 1000, "output_usd_per_mtok": 0, "revision": "1"}
    with OpenAIServer(SEES) as server:
        ten = asking("Look", *[RED] * 10)
        preview = lab.preview(url=server.url, **prices, **ten)
        with pytest.raises(RunStoppedError, match=r"could cost \$11\."):
            lab.run(url=server.url, budget={"budget_usd": 5}, **prices, **ten)
    assert preview.cost_usd == pytest.approx(11.2, abs=0.1)
    assert RED_64 not in preview.example
    assert json.loads(preview.example.partition("\n")[2])["messages"]


@pytest.mark.parametrize("cached", [0, 500])
def test_audio_is_charged_at_its_own_price(lab, cached):
    def respond(call):
        audio = 1000 * len(media_in(call))
        details = {"audio_tokens": audio, "cached_tokens": min(cached, audio)}
        usage = {"prompt_tokens": 10 + audio, "completion_tokens": 1}
        choice = {"message": {"content": "4"}, "finish_reason": "stop"}
        return Raw(200, {"choices": [choice], "usage": usage | {"prompt_tokens_details": details}})

    with OpenAIServer(respond) as server:
        result = lab.run("openai:gpt-audio", url=server.url, **asking("Hear", TONE))
    # A million tokens cost $32 as audio, and $2.50 as text.
    assert 0.016 < result.trials["usage.cost_usd"][0] < 0.033


def test_long_audio_is_sent_as_mp3_of_the_same_length():
    mime_type, text = Media.audio(lambda: np.tile(TONE.samples(), 301)).encoded()
    with av.open(io.BytesIO(b64decode(text))) as file:
        assert (mime_type, file.duration / 1e6) == ("audio/mp3", pytest.approx(301, abs=0.5))


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def as_a_server_reads(content):
    """It drops the alpha channel, and reads no metadata."""
    return Image.open(io.BytesIO(b64decode(Media.image(content).encoded()[1]))).convert("RGB")


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "GIF", "TIFF"])
def test_black_ink_on_a_transparent_ground_stays_visible(kind):
    (image := Image.new("RGBA", (2, 1), (0, 0, 0, 0))).putpixel((1, 0), (0, 0, 0, 255))
    sent = as_a_server_reads(saved(image, kind, lossless=True))
    assert np.asarray(sent).tolist() == [[[255] * 3, [0] * 3]]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_photo_is_sent_upright_and_without_its_metadata(kind):
    (exif := Image.Exif()).update({0x0112: 6, 0x010E: "taken at home"})  # rotated, description
    content = saved(Image.new("RGB", (8, 4), "red"), kind, exif=exif)
    assert b"taken at home" in content
    assert b"taken at home" not in Media.image(content).read()
    assert as_a_server_reads(content).size == (4, 8)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_a_16_bit_scan_keeps_its_greys(kind):
    scan = Image.fromarray(np.array([[0, 1024, 4095]], np.uint16))
    assert np.asarray(as_a_server_reads(saved(scan, kind)))[0, :, 0].tolist() == [0, 64, 255]


@pytest.mark.parametrize("kind", ["GIF", "TIFF", "PNG"])
def test_an_image_of_several_frames_is_refused(kind):
    red, blue = (Image.new("RGB", (4, 4), colour) for colour in ("red", "blue"))
    with pytest.raises(ValueError, match="2 frames or pages"):
        Media.image(saved(red, kind, save_all=True, append_images=[blue]))


def test_anthropic_gets_images_within_its_limits(lab):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (1200, 1200, 3), np.uint8))
    heavy = Media.image(saved(noise, "PNG", compress_level=0))
    wide, wider = (Media.image(picture("red", size=(width, 8))) for width in (4000, 9000))
    with AnthropicServer(SEES) as server:
        for media in ([heavy, wide, wider], [wide] * 21):
            lab.run("anthropic:m", url=server.url, **asking("Look", *media))
    few, many = map(media_in, server.calls)
    assert len(b64encode(few[0])) < 5 * 2**20 < len(b64encode(heavy.read()))
    widths = [Image.open(io.BytesIO(content)).width for content in (*few, many[0])]
    assert widths == [1200, 4000, 8000, 2000]


def test_ollama_gets_long_audio_as_wav(lab):
    long = Media.audio(lambda: np.zeros(301 * 16_000, np.int16))
    with OllamaServer(lambda call: Say("4", input_tokens=len(str(call.body)))) as server:
        server.capabilities = ["completion", "audio"]
        lab.run(url=server.url, **asking("Hear", long))
    assert b64decode(server.calls[0].body["messages"][0]["images"][0]) == long.read()


def test_a_dry_run_allows_for_what_gpt_4o_mini_bills_for_an_image(lab):
    prices = {"input_usd_per_mtok": 1000, "output_usd_per_mtok": 0, "revision": "1"}
    with OpenAIServer(SEES) as server:
        preview = lab.preview("openai:gpt-4o-mini", url=server.url, **prices, **asking("?", RED))
    assert preview.cost_usd == pytest.approx(48.2, abs=0.1)  # 2,833 tokens and 8 tiles of 5,667


def sign(word):
    image = Image.new("RGB", (512, 256), "white")
    ImageDraw.Draw(image).text((60, 60), word, "black", ImageFont.load_default(90))
    image.save(file := io.BytesIO(), "PNG")
    return Media.image(file.getvalue(), is_frame=True)


def test_a_local_model_reads_images_the_same_with_shared_features(lab, monkeypatch):
    from rungwise.language.models import llm_of

    def replies(models, epoch):
        spec = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"
        llm = llm_of(lab.evaluation(models, spec, request={"epoch": epoch}))
        prompts = [
            Prompt(text, media=media, sampling=Sampling(max_tokens=6))
            for text, media in [
                ("What word is written?", [sign("tiger")]),
                ("Which word is in <image 1>?", [sign("tiger")]),
                ("Is <image> a tag?", [sign("tiger")]),
            ]
        ]
        responses = llm.answer([llm.queries(prompt)[0] for prompt in prompts])
        return [(r.status == "error", r.text, r.input_tokens) for r in responses]

    with LanguageModels() as models:
        shared = replies(models, 0)
        monkeypatch.setattr(vision, "SHARES_IMAGES", ())
        assert replies(models, 1) == shared
    assert "tiger" in shared[0][1].lower()
    assert [is_error for is_error, *_ in shared] == [False, False, True]


def test_a_local_text_model_is_refused_before_it_is_loaded(lab):
    with pytest.raises(ModelUnavailableError, match="no vision encoder"):
        lab.run("hf:HuggingFaceTB/SmolLM2-135M-Instruct", **asking("Look", RED))
    assert not lab.progress.said
