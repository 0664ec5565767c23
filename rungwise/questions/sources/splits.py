"""Which files of a Hub data set make up a configuration and a split.

Its card says so, or else the files' names do: https://huggingface.co/docs/hub/datasets-data-files-configuration

    configs:
    - config_name: main
      data_files:
      - {split: test, path: main/test-*}
"""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError

from rungwise.core.errors import InputError
from rungwise.core.findings import some_of
from rungwise.core.tables import limits
from rungwise.questions.settings import ReadingSettings

CARD = "README.md"
EVALUATION_SPLITS = ("test", "validation")

_TABLE = re.compile(r"\.(?:parquet|arrow|jsonl|ndjson|json|csv|tsv|xlsx)(?:\.gz|\.zip)?$", re.I)
_NOT_DATA = re.compile(r"(?:^|/)(?:\.|__|(?:dataset_infos?|dataset_dict|config|state)\.json$)")
_SHARD = re.compile(r"(?:^|/)(\w+)-\d{5}-of-\d{5}[^/]*$")
_SPLIT_WORDS = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val"),
    "dev": ("dev",),
    "test": ("test", "testing", "eval", "evaluation"),
}
_MAX_LISTED = 30


class Split(NamedTuple):
    config: str | None
    name: str
    files: Sequence[str]

    def __str__(self) -> str:
        config = f" of the configuration {self.config}" if self.config else ""
        return f"the {self.name} split{config} ({some_of(self.files, 3)})"


class _Files(BaseModel):
    split: str
    path: str | list[str]


class _Config(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    config_name: str = "default"
    default: bool = False
    data_dir: str = ""
    data_files: str | list[str] | list[_Files] | None = None


class _Card(BaseModel):
    # Old cards list only the names of configurations, which a loading script defined.
    configs: list[_Config | str] | None = None


def choose_split(
    where: str, sizes_bytes: Mapping[str, int], card: Path | None, settings: ReadingSettings
) -> Split:
    """The split that `settings` name. By default the test split, or the one nearest to it."""
    tables = sorted(n for n in sizes_bytes if _TABLE.search(n) and not _NOT_DATA.search(n))
    if not tables:
        raise InputError(
            where,
            "it holds no table. Rungwise does not run loading scripts. Try the Hub's own "
            "conversion, hf:ORG/NAME@refs/convert/parquet.",
        )
    config = _choose_config(where, _configs_in(card, where) or _by_folder(tables), settings.config)
    splits = {name: files for name, files in _splits_of(config, tables).items() if files}
    usual = next((name for name in (*EVALUATION_SPLITS, "dev") if name in splits), None)
    name = _chosen(where, "split", settings.split or usual, list(splits))
    if sum(sizes_bytes[file] for file in splits[name]) > limits.MAX_BYTES:
        raise InputError(where, limits.too_large(limits.MAX_BYTES), place=f"split {name}")
    return Split(
        None if config.config_name == "default" else config.config_name, name, splits[name]
    )


def _configs_in(card: Path | None, where: str) -> list[_Config]:
    if card is None or not card.is_file():
        return []
    import yaml
    from huggingface_hub import metadata_load

    try:
        configs = _Card.model_validate(metadata_load(card) or {}).configs
    except (yaml.YAMLError, ValidationError, ValueError, RecursionError):
        raise InputError(where, "its list of `configs` cannot be read.", place=CARD) from None
    return [config for config in configs or () if isinstance(config, _Config)]


def _by_folder(tables: Sequence[str]) -> list[_Config]:
    """Without a card, top folders that each have splits of their own are configurations."""
    folders = {name.partition("/")[0] for name in tables if _split_of(name.partition("/")[2])}
    folders = {folder for folder in folders if not _split_of(folder)}
    if len(folders) < 2:
        return [_Config()]
    return [_Config(config_name=folder, data_dir=folder) for folder in sorted(folders)]


def _choose_config(where: str, configs: Sequence[_Config], wanted: str | None) -> _Config:
    by_name = {config.config_name: config for config in configs}
    marked = (c.config_name for c in configs if c.default)
    usual = next(marked, "default" if "default" in by_name else None)
    return by_name[_chosen(where, "config", wanted or usual, list(by_name))]


def _chosen(where: str, setting: str, wanted: str | None, names: Sequence[str]) -> str:
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or names[0]
    if not names:
        raise InputError(where, "none of the files that its card names is a table.")
    cause = f"it has no {setting} '{wanted}'" if wanted else f"it has several {setting}s"
    raise InputError(where, f"{cause}. Set `{setting}` to one of: {some_of(names, _MAX_LISTED)}.")


def _splits_of(config: _Config, tables: Sequence[str]) -> dict[str, list[str]]:
    prefix = f"{config.data_dir.strip('/')}/".lstrip("/")
    within = [name for name in tables if name.startswith(prefix)]

    def matching(patterns: str | Sequence[str]) -> list[str]:
        given = [patterns] if isinstance(patterns, str) else patterns
        whole = [prefix + pattern.removeprefix("./").replace("**/", "*") for pattern in given]
        return [name for name in within if any(fnmatchcase(name, pattern) for pattern in whole)]

    if isinstance(files := config.data_files, str):
        return {"train": matching(files)}
    if files:
        named = {each.split: matching(each.path) for each in files if isinstance(each, _Files)}
        return named or {"train": matching([each for each in files if isinstance(each, str)])}
    splits: dict[str, list[str]] = {}
    for name in within:
        if split := _split_of(name.removeprefix(prefix)):
            splits.setdefault(split, []).append(name)
    return splits or {"train": within}


def _split_of(name: str) -> str | None:
    if shard := _SHARD.search(name):
        return shard[1]
    words = re.split(r"[-._ 0-9/]+", name.lower())
    return next(
        (split for split, spellings in _SPLIT_WORDS.items() if {*spellings} & {*words}), None
    )
