"""Where a model's files are, and which revision they are: a Hub commit, or a folder's content."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from rungwise.core.digests import content_digest
from rungwise.core.errors import ModelUnavailableError, RungwiseError, UsageError
from rungwise.core.hub import HubError
from rungwise.core.model import ModelIdentity
from rungwise.core.resources import Resources
from rungwise.language.settings import LanguageModelSettings

_TOKENIZER_SUFFIXES = (".json", ".txt", ".model", ".jinja", ".tiktoken")
# What a trainer leaves beside a checkpoint's weights, and what people add later.
_NOT_THE_MODEL = re.compile(
    r"(optimizer|scheduler|rng_state|scaler|trainer_state|training_args).*|.*results\.json"
    r"|.*\.(md|log|png)|\..*"
)


class Weights:
    def __init__(self, name: str, settings: LanguageModelSettings, resources: Resources) -> None:
        self.name, self._settings, self._resources = name, settings, resources
        self._path = Path(name).resolve() if Path(name).exists() else None
        self._repo, _, branch = name.partition("@")
        self._branch = branch or settings.revision
        if not self._path and (name.startswith(("/", ".", "~")) or self._repo.count("/") > 1):
            raise UsageError(f"{name}: no such folder.")

    @property
    def origin(self) -> str:
        return "local weights" if self._path else self._repo

    @cached_property
    def identity(self) -> ModelIdentity:
        if self._path:
            return ModelIdentity(revision=self._digest(self._path))
        if self._branch and re.fullmatch(r"[0-9a-f]{40}", self._branch):
            return ModelIdentity(revision=self._branch)
        with _as_unavailable():
            return ModelIdentity(revision=self._resources.hub.pin(self._repo, self._branch))

    def fetch(self, *, tokenizer_only: bool = False) -> Path:
        """The local file or folder, downloaded if need be."""
        folder = self._path or self._download(tokenizer_only)
        if tokenizer_only or self._settings.allow_pickle or self._has_safe_weights(folder):
            return folder
        raise ModelUnavailableError(
            f"{self.name} has no weights in safetensors. Pickled ones, such as pytorch_model.bin, "
            "can run code when loaded; if you trust them, set the model's allow_pickle."
        )

    def confirm_unchanged(self) -> None:
        """Call it after loading: new weights must not answer under the old ones' revision."""
        if self._path and self._digest(self._path) != self.identity.revision:
            raise RungwiseError(f"{self.name} changed while it was loaded. Run again.")

    def _digest(self, path: Path) -> str:
        files = (f for f in path.rglob("*") if f.is_file() and is_model_file(f.relative_to(path)))
        return content_digest(self._resources.store, path, files)

    def _download(self, tokenizer_only: bool) -> Path:
        suffixes = [*_TOKENIZER_SUFFIXES, *[".py"] * self._settings.trust_remote_code]
        patterns = [f"*{suffix}" for suffix in suffixes]
        if not tokenizer_only:  # by name, as some repositories hold a second copy in another layout
            patterns += ["model*.safetensors", "pytorch_model*.safetensors"]
            patterns += ["pytorch_model*.bin"] * self._settings.allow_pickle
        with _as_unavailable():
            return self._resources.hub.download(self._repo, str(self.identity.revision), patterns)

    def _has_safe_weights(self, path: Path) -> bool:
        if self._settings.serve:  # the server knows its own formats, such as GGUF
            return any(path.glob("*.safetensors")) or not any(path.glob("pytorch_model*.bin"))
        return any(path.glob("*.safetensors"))


def is_model_file(relative: Path) -> bool:
    """Whether a file in a model's folder is part of the model."""
    # A training run's last weights lie beside the folders of its earlier checkpoints.
    of_another = relative.parent.as_posix().startswith(("checkpoint-", "global_step", "runs"))
    return not of_another and not any(map(_NOT_THE_MODEL.fullmatch, relative.parts))


@contextmanager
def _as_unavailable() -> Iterator[None]:
    try:
        yield
    except HubError as error:
        raise ModelUnavailableError(str(error)) from None
