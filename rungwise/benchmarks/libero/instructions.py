"""Instructions as vectors, from a frozen pretrained text encoder."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from rungwise.benchmarks.libero.settings import LiberoSettings
from rungwise.core.errors import ModelUnavailableError
from rungwise.core.stage import Evaluation

_FILES = ("config.json", "model.safetensors", "tokenizer*", "special_tokens_map.json", "vocab.*")


def embed(
    evaluation: Evaluation[LiberoSettings], texts: Iterable[str]
) -> dict[str, NDArray[np.float32]]:
    """Each text's mean token. They are encoded singly, so that none depends on the others."""
    import transformers

    name, commit = evaluation.settings.text_encoder, evaluation.model_identity.facts["text_encoder"]
    folder = (
        name if Path(name).is_dir() else evaluation.resources.hub.download(name, commit, _FILES)
    )
    try:
        transformers.utils.logging.disable_progress_bar()
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        encoder = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32).eval()
    except (OSError, ValueError) as error:
        raise ModelUnavailableError(f"The text encoder '{name}' does not load: {error}") from error
    with torch.inference_mode():
        tokens = {text: tokenizer(text, return_tensors="pt", truncation=True) for text in texts}
        return {
            text: encoder(**each).last_hidden_state[0].mean(dim=0).numpy()
            for text, each in tokens.items()
        }
