"""A folder that holds one of our policies, and the settings to run it. No torch is imported."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, PositiveInt

from rungwise.core.errors import InputError, UsageError
from rungwise.policies.encoder_settings import EmbeddingSettings

RUN_FILE = "run.json"
_STRIDE_FILE = "stride.txt"  # all that version 0.1 exported of these settings


class RunSettings(BaseModel):
    """How to run a benchmark's policy. An exported folder holds them too."""

    stride: PositiveInt = 1  # control steps in each of the policy's own
    acting: dict[str, Any] = {}  # values for `ACTING_SETTINGS`
    cue: EmbeddingSettings | None = None  # the frozen encoders through which it is told its task
    encoder_revision: str = ""

    @classmethod
    def of(cls, folder: Path) -> Self:
        try:
            if (folder / RUN_FILE).is_file():
                return cls.model_validate_json((folder / RUN_FILE).read_bytes())
            stride = folder / _STRIDE_FILE
            return cls(stride=int(stride.read_text("utf-8")) if stride.is_file() else 1)
        except ValueError:
            raise InputError(folder, f"its {RUN_FILE} or {_STRIDE_FILE} is damaged.") from None


def seeds_in(folder: Path) -> dict[int | None, Path]:
    """`folder` is as `Policy.save` writes it, or holds one such for each seed."""
    if not folder.is_dir():
        raise UsageError(f"{folder}: no such folder.")
    seeds = {
        int(child.name[5:]): child for child in folder.glob("seed-*") if child.name[5:].isdecimal()
    }
    return {seed: seeds[seed] for seed in sorted(seeds)} if seeds else {None: folder}


def reads_prompts(folder: Path) -> bool:
    """Whether the policy needs a demonstration. A damaged one is reported when it is loaded."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        described = json.loads((next(iter(seeds_in(folder).values())) / "policy.json").read_bytes())
        return bool(described["settings"]["conditioner"] != "none")
    return False
