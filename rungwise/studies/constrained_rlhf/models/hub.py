"""Any causal model that transformers loads, as the study's language model."""

from collections.abc import Sequence
from inspect import signature
from pathlib import Path

import torch
from torch import Tensor, nn

from rungwise.language.local.text import explaining
from rungwise.studies.constrained_rlhf.models.base import LanguageModel

_PADDING = -1  # in prompts, on the left


class HubModel(LanguageModel):
    def __init__(self, folder: Path, name: str) -> None:
        import transformers

        super().__init__()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        with explaining(f"load {name}"):
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(
                folder, trust_remote_code=False
            )
            # In half precision, steps as small as PPO's would be rounded away.
            self.network, report = transformers.AutoModelForCausalLM.from_pretrained(
                folder,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
            if missing := sorted(report["missing_keys"]):
                raise ValueError(f"its files lack {len(missing)} weights, such as {missing[0]}.")
            if self.tokenizer.eos_token_id is None:
                raise ValueError("its tokenizer has no end token, so no reply could end.")
        self.end = self.tokenizer.eos_token_id
        self.width = self.network.get_output_embeddings().weight.shape[1]
        # Dropout, or the model's own sampling settings, would make it another policy than PPO's.
        self.network.eval().generation_config = transformers.GenerationConfig(
            eos_token_id=self.end, pad_token_id=self.end
        )

    def save(self, folder: Path) -> None:
        self.network.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def prompts(self, contexts: Sequence[str]) -> Tensor:
        rows = [torch.tensor(self.tokenizer.encode(f"A: {text}\nB:")) for text in contexts]
        return nn.utils.rnn.pad_sequence(rows, True, _PADDING, "left").to(self.device)

    def encode(self, reply: str) -> list[int]:
        return list(self.tokenizer.encode(f" {reply}", add_special_tokens=False))

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True)).strip()

    def forward(self, prompts: Tensor, replies: Tensor) -> tuple[Tensor, Tensor]:
        inputs, length = self._inputs(torch.cat([prompts, replies[:, :-1]], 1)), replies.shape[1]
        optional = {
            "position_ids": (inputs["attention_mask"].cumsum(dim=1) - 1).clamp(min=0),
            "logits_to_keep": length,
        }
        taken = signature(self.network.forward).parameters
        output = self.network(
            **inputs,
            **{name: value for name, value in optional.items() if name in taken},
            output_hidden_states=True,
            use_cache=False,
        )
        return output.logits[:, -length:], output.hidden_states[-1][:, -length:]

    def generate(self, prompts: Tensor, max_tokens: int, top_k: int | None) -> Tensor:
        tokens: Tensor = self.network.generate(
            **self._inputs(prompts), max_new_tokens=max_tokens, do_sample=True, top_k=top_k or 0
        )
        return tokens[:, prompts.shape[1] :]

    def _inputs(self, tokens: Tensor) -> dict[str, Tensor]:
        is_real = tokens != _PADDING
        return {"input_ids": tokens.where(is_real, self.end), "attention_mask": is_real.long()}
