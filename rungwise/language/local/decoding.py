"""Token-by-token generation for many prompts, in which a finished response leaves the batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from rungwise.language.exchange import Finished, Query, Response


@dataclass
class Draft:
    query: Query
    prompt: list[int]
    most_tokens: int
    written: list[int] = field(default_factory=list)


@torch.inference_mode()
def decode(
    model: Any, tokenizer: Any, drafts: Sequence[Draft], batch_size: int, finished: Finished
) -> None:
    ends = model.generation_config.eos_token_id
    ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
    drafts = sorted(drafts, key=lambda draft: -len(draft.prompt))
    for start in range(0, len(drafts), batch_size):
        live = drafts[start : start + batch_size]
        width = len(live[0].prompt)
        tokens = torch.tensor([[0] * (width - len(d.prompt)) + d.prompt for d in live])
        mask = torch.tensor([[0] * (width - len(d.prompt)) + [1] * len(d.prompt) for d in live])
        tokens, mask, cache = tokens.to(model.device), mask.to(model.device), None
        while live:
            positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
            out = model(
                input_ids=tokens,
                attention_mask=mask,
                position_ids=positions,
                past_key_values=cache,
                use_cache=True,
                logits_to_keep=1,
            )
            cache, keep = out.past_key_values, []
            for row, (draft, logits) in enumerate(
                zip(live, out.logits[:, -1].float(), strict=True)
            ):
                sampling = draft.query.sampling
                if sampling.temperature:
                    generator = torch.Generator().manual_seed(draft.query.seed + len(draft.written))
                    token = int(
                        (logits.cpu() / sampling.temperature)
                        .softmax(0)
                        .multinomial(1, generator=generator)
                    )
                else:
                    token = int(logits.argmax())
                draft.written.append(token)
                text = tokenizer.decode(draft.written, skip_special_tokens=True)
                stopped = token in ends or any(s in text for s in sampling.stop)
                if stopped or len(draft.written) >= draft.most_tokens:
                    finished(
                        draft.query,
                        Response(
                            status="ok" if stopped else "cut_off",
                            text=text,
                            input_tokens=len(draft.prompt),
                            output_tokens=len(draft.written),
                        ),
                    )
                else:
                    keep.append(row)
            if keep and len(keep) < len(live):
                cache.reorder_cache(torch.tensor(keep))
            live, mask = (
                [live[row] for row in keep],
                torch.nn.functional.pad(mask[keep], (0, 1), value=1),
            )
            tokens = torch.tensor([[d.written[-1]] for d in live], device=model.device)
