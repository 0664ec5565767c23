"""Dialogues and likelihoods on local models, against plain transformers one sequence at a time."""

from contextlib import contextmanager

import pytest
import torch

from rungwise.language import LanguageModels, Message, Prompt, Sampling, Turn
from rungwise.language.local import likelihood, prefixes
from support.tiny_models import character_tokenizer, tiny

RULES = "These rules are the same for all. "
CHOICES = ("go(1)", "go(12)", "go(2)", "x")
TOKENIZER = character_tokenizer()
ARCHITECTURES = [
    ("llama", {}),
    ("gpt2", {}),
    ("mistral", {"sliding_window": 6}),
    ("lfm2", {"layer_types": ["conv", "full_attention"]}),
]


class Chat:
    def __init__(self, number, choices=(), turns=None):
        self.name, self.choices, self.turns = f"chat {number}", choices, turns or 1 + number % 4
        self.history, self.heard = [], []

    def next_turn(self):
        if len(self.heard) == self.turns or any(r.status == "too_long" for _, r in self.heard):
            return None
        sampling = Sampling(max_tokens=2 + len(self.heard))
        return Turn(Prompt(self.name, RULES, tuple(self.history), sampling), self.choices)

    def receive(self, response):
        self.history.append(Message("user", self.name))
        prompt = TOKENIZER.encode(RULES + "".join(text for _, text, *_ in self.history))
        self.heard.append((prompt, response))
        self.history.append(Message("assistant", response.text))


@pytest.fixture
def respondent_for(lab, tmp_path, monkeypatch):
    monkeypatch.setitem(prefixes._PIECE_TOKENS, "cpu", 16)
    monkeypatch.setattr(likelihood, "_PIECE_TOKENS", 7)
    monkeypatch.setattr("rungwise.core.compute.Compute.torch_dtype", lambda _: torch.float32)

    @contextmanager
    def opened(model, **settings):
        model.save_pretrained(tmp_path / "model")
        TOKENIZER.save_pretrained(tmp_path / "model")
        with LanguageModels() as models:
            yield models.llm(lab.evaluation(models, f"hf:{tmp_path}/model", **settings))

    return opened


@torch.inference_mode()
def plain_logprobs(model, tokens):
    logprobs = model(torch.tensor([tokens])).logits[0, :-1].log_softmax(-1)
    return [float(row[token]) for row, token in zip(logprobs, tokens[1:], strict=True)]


@pytest.mark.parametrize(("architecture", "options"), ARCHITECTURES)
def test_choices_get_the_likelihoods_of_plain_transformers(respondent_for, architecture, options):
    model, chats = tiny(architecture, **options), [Chat(n, CHOICES) for n in range(7)]
    with respondent_for(model, batch_size=3) as llm:
        llm.converse(chats)
    assert [len(chat.heard) for chat in chats] == [1, 2, 3, 4, 1, 2, 3]
    for prompt, response in (pair for chat in chats for pair in chat.heard):
        expected = [
            sum(plain_logprobs(model, prompt + TOKENIZER.encode(choice))[-len(choice) :])
            for choice in CHOICES
        ]
        assert response.logprobs == pytest.approx(expected, abs=2e-3)
        assert response.text == CHOICES[expected.index(max(expected))]


@pytest.mark.parametrize(("architecture", "options"), ARCHITECTURES)
def test_each_turn_is_what_transformers_writes_for_it_alone(respondent_for, architecture, options):
    model, chats = tiny(architecture, **options), [Chat(number) for number in range(7)]
    with respondent_for(model, batch_size=3) as llm:
        llm.converse(chats)
    assert [len(chat.heard) for chat in chats] == [1, 2, 3, 4, 1, 2, 3]
    for chat in chats:
        for turn, (prompt, response) in enumerate(chat.heard):
            alone = model.generate(torch.tensor([prompt]), max_new_tokens=2 + turn)[
                0, len(prompt) :
            ]
            assert response.text == TOKENIZER.decode(alone, skip_special_tokens=True)


@pytest.mark.parametrize("choices", [(), CHOICES])
def test_no_prefix_is_read_twice_and_finished_dialogues_free_their_room(
    respondent_for, monkeypatch, choices
):
    read, passes, sizes = prefixes.Prefixes._read, [], []

    def counted(self, rows, kept):
        passes.append([row.position for row in rows])
        sizes.append(self._size)
        return read(self, rows, kept)

    monkeypatch.setattr(prefixes.Prefixes, "_read", counted)
    chats = [Chat(number, choices, turns=4) for number in range(10, 50)]
    with respondent_for(tiny(), batch_size=2, stop_early=False) as llm:
        llm.converse(chats)
    positions = [position for piece in passes for position in piece]
    assert positions.count(len(RULES) - 1) == 1
    own_tokens = sum(len(chat.heard[-1][0]) - len(RULES) for chat in chats)
    choice_tokens = 4 * len(chats) * len("go(12") + 4 * len(chats) if choices else 0
    assert len(positions) <= len(RULES) + own_tokens + choice_tokens
    assert max(sizes) < len(positions) / 4


def test_a_dialogue_that_outgrows_the_window_is_too_long_and_never_cut(respondent_for):
    chat = Chat(0, CHOICES, turns=20)
    with respondent_for(tiny(max_position_embeddings=64)) as llm:
        llm.converse([chat])
    *fitted, (prompt, last) = chat.heard
    assert fitted
    assert all(response.input_tokens == len(tokens) for tokens, response in fitted)
    assert last.status == "too_long"
    assert len(prompt) + len("go(12)") > 64


@pytest.mark.parametrize(("architecture", "options"), ARCHITECTURES)
def test_surprisal_is_that_of_plain_transformers(respondent_for, architecture, options):
    model = tiny(architecture, max_position_embeddings=len(RULES), **options)
    with respondent_for(model) as llm:
        whole, one, too_long = llm.surprisal([RULES, "a", RULES + "!"])
        assert llm.backend.context_tokens() == len(RULES)
        assert llm.surprisal([RULES]) == [whole]
        assert llm.asked == 3
    assert whole.logprobs == pytest.approx(plain_logprobs(model, TOKENIZER.encode(RULES)), abs=1e-3)
    assert (list(one.logprobs), too_long.status) == ([], "too_long")


@pytest.mark.parametrize(("architecture", "options"), ARCHITECTURES)
def test_continuations_follow_the_plain_text_and_take_its_last_space(
    respondent_for, monkeypatch, architecture, options
):
    monkeypatch.setattr(TOKENIZER, "chat_template", "User: {{ messages[0].content }}")
    model, texts, continuations = (
        tiny(architecture, **options),
        ["Q: 1? ", "Q: 22?"],
        ("A", "B", "no"),
    )
    with respondent_for(model) as llm:
        prompts = [Prompt(text, continuations=continuations) for text in texts]
        responses = llm.answer([llm.queries(prompt)[0] for prompt in prompts])
    for text, response in zip(texts, responses, strict=True):
        expected = [
            sum(plain_logprobs(model, TOKENIZER.encode(text + more))[len(text.rstrip()) - 1 :])
            for more in continuations
        ]
        assert response.logprobs == pytest.approx(expected, abs=2e-3)
        assert response.text == continuations[expected.index(max(expected))]
