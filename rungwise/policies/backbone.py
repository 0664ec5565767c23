"""A pretrained vision transformer that is fine-tuned as part of a policy.

A saved policy holds this description and all the weights, so it loads with no Hub and no folder.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field

from rungwise.core.errors import ModelUnavailableError
from rungwise.core.stage import Evaluation
from rungwise.policies.settings import PolicySettings
from rungwise.policies.spaces import Scale


class Backbone(BaseModel):
    config: dict[str, Any]  # as transformers writes it
    colours: Scale  # of pixels from 0 to 1
    pretrained: str | None = Field(None, exclude=True)  # where its weights are, before training

    @classmethod
    def read(cls, name: str) -> Self:
        """Loads from a folder, or from a Hub id as transformers finds it."""
        import transformers

        with _loading(name):
            config = json.loads(transformers.AutoConfig.from_pretrained(name).to_json_string(False))
            file = transformers.utils.cached_file(name, "preprocessor_config.json")
            preprocessing = json.loads(Path(file).read_bytes())
            colours = Scale(centre=preprocessing["image_mean"], spread=preprocessing["image_std"])
        config.pop("_name_or_path", None)
        return cls(config=config, colours=colours, pretrained=name)

    def network(self) -> Any:
        import torch
        import transformers

        if self.pretrained:
            transformers.utils.logging.disable_progress_bar()
            with _loading(self.pretrained):
                model = transformers.AutoModel.from_pretrained(self.pretrained, dtype=torch.float32)
        else:
            config = transformers.AutoConfig.for_model(**self.config)
            model = transformers.AutoModel.from_config(config, dtype=torch.float32)
        return getattr(model, "vision_model", model)  # CLIP comes with a text tower


def backbone_for(evaluation: Evaluation[Any], settings: PolicySettings) -> Backbone | None:
    """Fetches the backbone from the lab's Hub, at the commit in the model's identity."""
    name, commit = settings.backbone, evaluation.model_identity.facts.get("backbone")
    if not name or not commit:
        return None
    if not Path(name).is_dir():
        hub = evaluation.resources.hub
        folder = hub.download(name, commit, ("*config.json", "model*.safetensors*"))
        if not any(folder.glob("*.safetensors")):  # as with OpenAI's CLIP
            hub.download(name, commit, ("pytorch_model*.bin*",))
        name = str(folder)
    return Backbone.read(name)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError) as error:
        raise ModelUnavailableError(f"The backbone '{name}' cannot be loaded: {error}") from error
