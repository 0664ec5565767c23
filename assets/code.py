"""Each asset's code version, and its link to the source."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import dagster as dg

from rungwise.core.benchmark import Benchmark
from rungwise.core.stage import LazyFunction
from rungwise.core.store.fingerprint import class_digest, code_digest

_DIGITS = 8


def version_of(benchmark: Benchmark[Any]) -> str:
    """A benchmark's code version. It is only shown: the store's fingerprints decide reruns."""
    return class_digest(type(benchmark))[:_DIGITS]


def version_of_module(name: str) -> str:
    return code_digest(name)[:_DIGITS]


def link_to(function: Callable[..., Any]) -> dict[str, dg.CodeReferencesMetadataValue]:
    file, line = source_of(function)
    if file is None:
        return {}
    reference = dg.LocalFileCodeReference(file_path=file, line_number=line)
    return {"dagster/code_references": dg.CodeReferencesMetadataValue(code_references=[reference])}


def source_of(function: Callable[..., Any]) -> tuple[str | None, int | None]:
    """The file and line. A function that is imported `later` is not imported for this."""
    function = getattr(function, "func", function)  # a partial
    if isinstance(function, LazyFunction):
        spec = find_spec(function.module)
        return (spec.origin if spec else None), None
    code = getattr(function, "__code__", None)
    return (code.co_filename, code.co_firstlineno) if code else (None, None)
