"""Observes which files a user's code reads and imports, through Python's audit events.

A file is known by a key that survives a move of the project: `scene.json` beside the code,
`./scene.json` if it was opened from the working folder, and otherwise its absolute path.
"""

from __future__ import annotations

import hashlib
import os
import re
import sys
import threading
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib import invalidate_caches
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType

_STANDARD_LIBRARY = os.path.dirname(os.__file__)  # noqa: PTH120
_RUNGWISE = Path(__file__).parents[2]
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", "/run/", "/lib/", "/System/")
_EVENTS = frozenset(["open", "exec", "os.listdir", "os.scandir", "os.rename", "sqlite3.connect"])
# Compiled libraries open these without telling Python, so they are found by their quoted names.
_QUOTED_FILE = re.compile(
    r"""["']([\w./ -]+\.(?:xml|mjcf|urdf|sdf|stl|obj|png|parquet|arrow|h5|hdf5|safetensors))["']"""
)
# Nor does Python tell when code asks whether a file exists, and finds that it does not yet.
_QUOTED_DATA = re.compile(r"""["']([\w./ -]+\.(?:jsonl?|ya?ml|toml|[ct]sv|txt|np[yz]))["']""")
_TESTS_FOR_A_FILE = re.compile(r"\b(?:exists|is_?file)\(")
_NAMING_OTHERS = (".py", ".xml", ".mjcf", ".urdf", ".sdf")

_folders: set[str] = set()  # that were put on the path
_observing: list[Reads] = []
_loaded: dict[str, tuple[ModuleType, Reads]] = {}


class Reads:
    """The files read so far, each with its `stamp` at the first reading.

    `code` are the source files whose reading counts, also through a library. By default all does.
    """

    def __init__(self, folder: Path, code: set[str] | None = None) -> None:
        self.folder, self.code = folder, code
        self.stamps: dict[str, Any] = {}
        self._written: set[Path] = set()

    @contextmanager
    def observing(self) -> Iterator[None]:
        _listen()
        _observing.append(self)
        try:
            yield
        finally:
            _observing.remove(self)

    def add(self, name: str, is_named: bool = False) -> None:
        """A path that the user has named as an input counts even in a hidden folder."""
        path = Path(os.path.abspath(name))  # noqa: PTH100 - a link may be pointed elsewhere
        key = self._key(name, path, is_named)
        if key is None or key in self.stamps or path in self._written:
            return
        self.stamps[key] = stamp(path)
        if path.suffix in _NAMING_OTHERS and path.is_file():
            self._add_named_in(path)

    def changed(self) -> list[str]:
        stamps = list(self.stamps.items())
        return [key for key, then in stamps if stamp(located(key, self.folder)) != then]

    def _add_named_in(self, path: Path) -> None:
        text = path.read_text("utf-8", "replace")
        for named in set(_QUOTED_FILE.findall(text)):
            below = [] if "/" in named else path.parent.glob(f"*/{named}")
            for file in filter(Path.is_file, [path.parent / named, Path(named), *below]):
                self.add(str(file))
        for named in set(_QUOTED_DATA.findall(text)) if _TESTS_FOR_A_FILE.search(text) else ():
            if not (path.parent / named).exists():
                self.add(str(path.parent / named))

    def _add_written(self, name: str) -> None:
        """What the code writes, such as a log or a cache, is no input."""
        path = Path(os.path.abspath(name))  # noqa: PTH100
        if path not in self._written:
            self._written.add(path)
            for key in [key for key in self.stamps if located(key, self.folder) == path]:
                del self.stamps[key]

    def _key(self, name: str, path: Path, is_named: bool) -> str | None:
        is_beside = self.folder in (path, *path.parents)
        rest = path.relative_to(self.folder) if is_beside else path
        is_hidden = any(part.startswith((".", "__pycache__")) for part in rest.parent.parts)
        is_python = str(path).startswith(_STANDARD_LIBRARY) and "-packages" not in str(path)
        is_library = is_python or is_installed(str(rest)) or _RUNGWISE in path.parents
        if is_library or (is_hidden and not is_named):
            return None
        if not Path(name).is_absolute():
            return f"./{Path(name).as_posix()}"
        return None if not is_beside and name.startswith(_SYSTEM) else rest.as_posix()

    def _hear(self, event: str, arguments: tuple[Any, ...], callers: list[str]) -> None:
        name = getattr(arguments[0], "co_filename", None) if event == "exec" else arguments[0]
        is_ours = self.code is None or any(file in self.code for file in callers)
        if not is_ours or not isinstance(name, (str, bytes, os.PathLike)):
            return
        name = os.fsdecode(name)
        if event == "exec":
            if name.endswith(".py") and Path(name).is_file():
                self.add(name)
        elif event == "os.rename":
            self._add_written(os.fsdecode(arguments[1]))
        elif event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT):
            self._add_written(name)
        elif not _is_housekeeping(event, callers):
            self.add(name)


def located(key: str, folder: Path) -> Path:
    return (Path.cwd() if key.startswith("./") else folder) / key


def stamp(path: Path) -> Any:
    """Changes when the file does. A folder's is its listing, and a missing file's is None."""
    with suppress(OSError, ValueError):
        if path.is_dir():
            names = (child.name for child in path.iterdir())
            return sorted(name for name in names if not name.startswith((".", "__pycache__")))
        status = path.stat()
        return f"{status.st_size} {status.st_mtime_ns}"
    return None


def is_installed(file: str) -> bool:
    """Whether it belongs to Python or to a package, which has a version."""
    return file.startswith((_STANDARD_LIBRARY, "<")) or bool(
        re.search("(site|dist)-packages", file)
    )


def load_file(file: Path) -> tuple[ModuleType, Reads]:
    """Imports a file, which may import those beside it. If any that it read has changed, anew."""
    file = file.absolute()
    if str(file) in _loaded and not _loaded[str(file)][1].changed():
        return _loaded[str(file)]
    _prefer_modules_in(file.parent)
    reads = Reads(file.parent)
    reads.add(str(file))
    module = ModuleType(f"rungwise_file_{hashlib.sha256(os.fsencode(file)).hexdigest()[:12]}")
    module.__file__, sys.modules[module.__name__] = str(file), module
    # Bytecode is trusted to the second, and so could hide a quick edit.
    wrote, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        with reads.observing():
            SourceFileLoader(module.__name__, str(file)).exec_module(module)
    finally:
        sys.dont_write_bytecode = wrote
    _loaded[str(file)] = module, reads
    return module, reads


def _prefer_modules_in(folder: Path) -> None:
    """Makes `import helper` find this folder's, unless an installed package has that name."""
    imported = {str(r.folder / key) for _, r in _loaded.values() for key in list(r.stamps)}
    imported = {file for file in imported if file.startswith((str(folder), *_folders))}
    for name, module in list(sys.modules.items()):
        is_helper = type(module) is ModuleType and not name.startswith(("rungwise", "__main__"))
        if is_helper and vars(module).get("__file__") in imported:
            del sys.modules[name]
    earlier = [entry for entry in sys.path if entry in _folders]
    if str(folder) in earlier or str(folder) not in sys.path:
        _folders.add(str(folder))
        others = [entry for entry in earlier if entry != str(folder)]
        sys.path[:] = [*(e for e in sys.path if e not in _folders), str(folder), *others]
    invalidate_caches()


def _is_housekeeping(event: str, callers: list[str]) -> bool:
    """Python looks for modules and quotes source lines, and libraries scan the path."""
    for file in callers:
        if not file.startswith((_STANDARD_LIBRARY, "<")) or "-packages" in file:
            return event.startswith("os.") and is_installed(file)
        if "importlib" in file or "linecache" in file or "zipimport" in file:
            return True
    return True


@lru_cache(maxsize=None)  # noqa: UP033 - Python 3.8
def _listen() -> None:
    """An audit hook cannot be removed, so there is one for the life of the process."""

    busy = threading.local()  # noting a file reads files too

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _observing and event in _EVENTS and not vars(busy):
            busy.since = event
            try:
                callers = list(_files_of(sys._getframe().f_back))
                for reads in list(_observing):
                    with suppress(OSError, ValueError):
                        reads._hear(event, arguments, callers)
            finally:
                del busy.since

    sys.addaudithook(hook)


def _files_of(frame: FrameType | None) -> Iterator[str]:
    while frame:
        yield frame.f_code.co_filename
        frame = frame.f_back
