"""From an environment's name to the environment, and to the versions of what simulates it.

CartPole-v1            registered already
gym_pusht/PushT-v0     registered by importing `gym_pusht`
MODULE:NAME            a function or class in a module or a .py file, or an id that it registers
"""

from __future__ import annotations

import hashlib
import os
import re
import sys
from contextlib import contextmanager, suppress
from importlib import import_module, metadata, util
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .reads import Reads, is_installed, load_file

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping
    from types import FrameType, ModuleType

# Recorded where installed, since a user's own file does not say which of them it drives.
_ENGINES = "mujoco mujoco-py dm-control robosuite libero pybullet sapien box2d box2d-py ale-py"
_ENGINES += " metaworld"
_READS: dict[str, Reads] = {}


def make(name: str, kwargs: Mapping[str, Any], max_steps: int | None) -> Any:
    factory, spec, gym = _find(name)
    if spec is None:
        return factory(**kwargs)
    options = {**kwargs, **({"max_episode_steps": max_steps} if max_steps else {})}
    if hasattr(spec, "disable_env_checker"):  # it refuses some environments that work
        options.setdefault("disable_env_checker", True)
    if gym.__name__ == "gymnasium" or gym.__version__.startswith("0.26"):
        with suppress(TypeError):  # not every environment takes it
            return gym.make(spec.id, **{"render_mode": "rgb_array", **options})
    return gym.make(spec.id, **options)


def versions(names: Iterable[str]) -> dict[str, str]:
    """Of the environments' packages, what those require, and the physics engines."""
    found, packages = {}, {"gymnasium", "gym", *_ENGINES.split()}
    for name in names:
        factory, spec, _ = _find(name)
        if (place := name.rpartition(":")[0]).endswith(".py"):
            found[Path(place).name] = _digest(place)
        package = _package_of(factory, spec)
        if package not in ("gymnasium", "gym", "rungwise"):  # whose requirements simulate nothing
            with suppress(metadata.PackageNotFoundError):
                needs = [need for need in metadata.requires(package) or () if "extra" not in need]
                packages |= {package, *(re.split(r"[^\w.-]", need)[0] for need in needs)}
    for package in sorted(packages):
        with suppress(metadata.PackageNotFoundError):
            found[package.lower().replace("_", "-")] = metadata.version(package)
    return found


def reads_of(name: str) -> Reads:
    """What the environment has read in this process, since it may read a file only once."""
    place = name.rpartition(":")[0]
    if place.endswith(".py"):
        return load_file(Path(place))[1]
    reads = _READS.setdefault(name, Reads(Path.cwd()))
    if reads.folder != Path.cwd():
        reads = _READS[name] = Reads(Path.cwd())
    for key in reads.changed():
        if not key.endswith(".py"):  # a module stays as it was imported
            del reads.stamps[key]
    with reads.observing():
        factory, spec, _ = _find(name)
    # Some of its modules may have been imported before anything was observed.
    package = _package_of(factory, spec)
    for module, loaded in list(sys.modules.items()):
        if module.partition(".")[0] == package and getattr(loaded, "__file__", None):
            reads.add(str(loaded.__file__))
    return reads


def imported(place: str) -> ModuleType:
    """A module by its name, or a .py file by its path."""
    return load_file(Path(place))[0] if place.endswith(".py") else import_module(place)


def files_in(value: Any, folders: bool = False) -> Iterator[str]:
    """The files that a setting names, and if asked those in the folders that it names by a path."""
    return filter(os.path.isfile, paths_in(value, folders))


def paths_in(value: Any, folders: bool = False) -> Iterator[str]:
    """As `files_in`, with the folders themselves. Hidden folders inside them are left out."""
    if isinstance(value, (dict, list)):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from paths_in(inner, folders)
    elif isinstance(value, str) and os.path.isfile(value):  # noqa: PTH113 - it may be any text
        yield value
    elif isinstance(value, str) and folders and value.strip("./") and os.path.isdir(value):  # noqa: PTH112
        for folder, inside, files in os.walk(value):
            inside[:] = sorted(name for name in inside if not name.startswith((".", "__pycache__")))
            yield folder
            yield from (str(Path(folder, name)) for name in sorted(files))


@contextmanager
def paths_given_to_libraries() -> Iterator[list[str]]:
    """Collects the paths that the user's code asks an installed package to load.

    The package may open them in compiled code, which raises no audit event. A loader takes its path
    first or second; a later one may be a whole cache. This slows every call, so it is for loading a
    policy, and not for running one.
    """
    paths: list[str] = []

    def on_event(frame: FrameType, event: str, _: Any) -> None:
        if event != "call" or not frame.f_back or "-packages" not in frame.f_code.co_filename:
            return
        if not is_installed(frame.f_back.f_code.co_filename):
            arguments: list[Any] = []
            for value in frame.f_locals.values():  # a decorator's are in one tuple
                arguments += value if isinstance(value, tuple) else [value]
            named = (str(each) for each in arguments[:2] if isinstance(each, (str, Path)))
            paths.extend(filter(os.path.exists, named))

    before = sys.getprofile()
    sys.setprofile(on_event)
    try:
        yield paths
    finally:
        sys.setprofile(before if callable(before) else None)


def _find(name: str) -> tuple[Any, Any, Any]:
    """The factory; or else the registered spec and its library."""
    place, _, own = name.rpartition(":")
    if place and callable(factory := getattr(imported(place), own, None)):
        return factory, None, None
    namespace = own.rpartition("/")[0]
    for package in {namespace, {"ALE": "ale_py"}.get(namespace, "")}:
        if not place and package.isidentifier() and util.find_spec(package):
            import_module(package)
    faults = []
    for library in filter(util.find_spec, ("gymnasium", "gym")):
        gym = import_module(library)
        try:
            return None, gym.spec(own), gym
        except gym.error.Error as error:
            faults.append(str(error))
    raise LookupError(faults[0] if faults else "neither gymnasium nor gym is installed")


def _package_of(factory: Any, spec: Any) -> str:
    entry = factory if spec is None else spec.entry_point
    return str(re.split(r"[.:]", entry if isinstance(entry, str) else entry.__module__)[0])


def _digest(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()[:12]
