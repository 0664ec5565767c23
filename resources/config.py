"""Typed settings as Dagster config, so that the Launchpad offers and explains each of them."""

from collections.abc import Mapping
from typing import Any

import dagster as dg

from rungwise.core.settings import Settings

_SCALARS = (bool, int, float, str)


def config_fields(kind: type[Settings], defaults: Mapping[str, Any] = {}) -> dict[str, dg.Field]:
    """Every field is optional, and is checked in full by `kind` when the run starts."""
    fields = {}
    for name, field in kind.model_fields.items():
        config_type = field.annotation if field.annotation in _SCALARS else dg.Any
        default = {"default_value": defaults[name]} if defaults.get(name) is not None else {}
        fields[name] = dg.Field(
            config_type, is_required=False, description=field.description, **default
        )
    return fields
