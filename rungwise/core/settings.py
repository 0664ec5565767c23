"""The base class of typed settings, with readable errors for invalid ones."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic.fields import FieldInfo

from rungwise.core.errors import UsageError, suggest

M = TypeVar("M", bound=BaseModel)
KeyPath = tuple[str | int, ...]

# Their values are names, and are read as written: the revision 1.10 is not 1.1.
TEXT_KEYS = ("revision",)

# A setting that names a file. A relative path is taken from where it was written: the lab file's
# folder, or the command's. One that is no file is left to its benchmark, as `sample` is.
UserPath = Annotated[str | None, "user path"]
# Marks a setting that may be `FILE.py:NAME`. Its file is found in the same way.
USER_CODE = "user code"

# In order and once each, so that how they were written is no part of a fingerprint.
Seeds = Annotated[
    tuple[NonNegativeInt, ...],
    Field(min_length=1),
    AfterValidator(lambda seeds: tuple(sorted(set(seeds)))),
]


class Settings(BaseModel):
    """Immutable settings that reject unknown keys. A docstring under a field is its help text."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _lists_as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        """Where a list is expected, `0,1,2` is three items and `0` is one."""
        annotation = cls.model_fields[info.field_name or ""].annotation
        takes_list = any(get_origin(kind) in (list, tuple) for kind in _alternatives(annotation))
        if not takes_list or not isinstance(value, str | int | float):
            return value
        if isinstance(value, str) and "," in value.strip(","):
            return [item.strip() for item in value.split(",")]
        return [value]

    @field_validator("*")
    @classmethod
    def _default_as_written(cls, value: Any, info: ValidationInfo) -> Any:
        """A value that equals the default becomes the default, so both have one fingerprint.

        Pydantic leaves the default in `weight: float = 1` an int, but turns a given 1 into 1.0.
        """
        field = cls.model_fields[info.field_name or ""]
        is_default = _has_int_for_float(field.default, value) and value == field.default
        return field.get_default() if is_default else value


class SettingError(UsageError):
    """A wrong setting. `path` leads to it, so that a caller can name its line."""

    def __init__(self, path: KeyPath, cause: str) -> None:
        self.path, self.cause = path, cause
        super().__init__(f"{'.'.join(map(str, path))}: {cause}" if path else cause)


def validated(kind: type[M], values: Mapping[str, Any], *, under: KeyPath = ()) -> M:
    """Validate `values` as a `kind`, raising a `SettingError` for the first problem."""
    try:
        return kind.model_validate(values)
    except ValidationError as invalid:
        # A misspelt key often leaves a required one missing; the spelling is the cause.
        detail = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        path = tuple(detail["loc"])
        if detail["type"] == "extra_forbidden":
            cause = f"no such setting. {suggest(str(path[-1]), _keys_at(kind, path[:-1]))}"
        elif detail["type"] == "missing":
            cause = "this setting is required."
            if misspelt := get_close_matches(str(path[-1]), list(map(str, detail["input"])), n=1):
                path, cause = (
                    (*path[:-1], *misspelt),
                    f"no such setting. Did you mean '{path[-1]}'?",
                )
        elif detail["type"] == "value_error":
            cause = detail["msg"].removeprefix("Value error, ")
        else:
            cause = f"{detail['msg'][0].lower()}{detail['msg'][1:]}, not {detail['input']!r:.80}."
        raise SettingError((*under, *path), cause) from None


def path_keys(kind: type[Settings]) -> set[str]:
    return {name for name, field in kind.model_fields.items() if "user path" in field.metadata}


def resolve_paths(kind: type[BaseModel], values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Resolve the relative paths in `values` against `folder`, at any depth, if they exist."""
    given = {key: field for key, field in kind.model_fields.items() if values.get(key)}
    return {**values, **{key: _resolve_field(f, values[key], folder) for key, f in given.items()}}


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge mappings recursively. Later ones take precedence."""
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            both_nested = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
            result[key] = merged(result[key], value) if both_nested else value
    return result


def _resolve_field(field: FieldInfo, value: Any, folder: Path) -> Any:
    def found(name: str) -> str:
        path = folder / Path(name).expanduser()
        return str(path) if path.exists() else name

    if "user path" in field.metadata:
        return found(str(value))
    if USER_CODE in field.metadata:
        file, _, name = str(value).rpartition(":")
        return f"{found(file)}:{name}" if file.endswith(".py") else value
    if not (isinstance(value, Mapping) and (nested := _models_in(field.annotation))):
        return value
    if get_origin(field.annotation) is not dict:
        return resolve_paths(nested[0], value, folder)
    return {
        name: resolve_paths(nested[0], each, folder) if isinstance(each, Mapping) else each
        for name, each in value.items()
    }


def _has_int_for_float(default: Any, value: Any) -> bool:
    if isinstance(default, Mapping) and isinstance(value, Mapping):
        return any(_has_int_for_float(default[key], value.get(key)) for key in default)
    if isinstance(default, list | tuple) and isinstance(value, list | tuple):
        return any(map(_has_int_for_float, default, value))
    return type(default) is int and type(value) is float


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    return (annotation, *get_args(annotation))


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _models_in(argument)]


def _keys_at(kind: type[BaseModel], path: KeyPath) -> list[str]:
    for key in path:
        field = kind.model_fields.get(str(key))  # None for a list's index or a mapping's key
        if field and (nested := _models_in(field.annotation)):
            kind = nested[0]
    return list(kind.model_fields)
