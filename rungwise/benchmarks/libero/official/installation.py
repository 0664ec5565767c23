"""What `rungwise setup libero` installs. None of these files is shipped with Rungwise.

    assets/                               LIBERO's meshes and textures, as its code expects them
           suites/SUITE/TASK.bddl         a task
           suites/SUITE/TASK.pruned_init  its 50 start states

`checksums.json` has the SHA-256 of each asset, and one for each suite's files together.
"""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rungwise.core.errors import RungwiseError, UsageError
from rungwise.core.store.fingerprint import file_digest, fingerprint
from rungwise.core.utils.progress import Progress
from rungwise.remote.simulators import Simulator, download

LIBERO_COMMIT = "8f1084e3132a39270c3a13ebe37270a43ece2a01"
BPP_COMMIT = "0e2bd07b6550118bddc018581661886bee116e99"
_LIBERO = "https://github.com/Lifelong-Robot-Learning/LIBERO"
_BPP = "https://github.com/real-stanford/behavior_prompting"
_CHECKSUMS = Path(__file__).with_name("checksums.json")
_SUFFIXES = {"bddl_files": ".bddl", "init_files": ".pruned_init"}  # by upstream's folder


@dataclass(frozen=True)
class LiberoFiles:
    """LIBERO's own suites come with the `hf-libero` package, and LIBERO-Gen's are optional."""

    checksums_file: Path = _CHECKSUMS
    libero_archive: str = f"{_LIBERO}/archive/{LIBERO_COMMIT}.tar.gz"
    bpp_archive: str = f"{_BPP}/archive/{BPP_COMMIT}.tar.gz"

    @cached_property
    def checksums(self) -> dict[str, dict[str, str]]:
        """The checksums under `assets`, `libero` and `libero_gen`."""
        return dict(json.loads(self.checksums_file.read_bytes()))

    @property
    def digest(self) -> str:
        return fingerprint(self.checksums)

    def collect(self, assets: Path, folders: Sequence[Path], progress: Progress) -> None:
        lacking = {
            name: checksum
            for name, checksum in self.checksums["assets"].items()
            if not (assets / name).is_file() or file_digest(assets / name) != checksum
        }
        if lacking:
            with _sources(folders, self.libero_archive, progress) as sources:
                _copy_assets(lacking, sources, assets)
        if suites := _lacking_suites(self.checksums["libero_gen"], assets):
            with _sources(folders, self.bpp_archive, progress) as sources:
                absent = _copy_suites(suites, sources, assets)
            if absent:
                total = len(self.checksums["libero_gen"])
                progress.note(
                    f"{len(absent)} of LIBERO-Gen's {total} task folders were not found. Only "
                    "libero-combination and libero-chain with scene=official need them; `libero` "
                    f"does not. {_ADD_LIBERO_GEN}"
                )

    def connect(self, assets: Path, site_packages: Path) -> None:
        package = site_packages / "libero" / "libero"
        if absent := _copy_suites(self.checksums["libero"], [package], assets):
            raise RungwiseError(f"{package} lacks {', '.join(absent)}.")
        # Without this folder, hf-libero would download assets that nothing has verified.
        (package / "assets").symlink_to(assets.resolve(), target_is_directory=True)
        # Without this file, robosuite logs to /tmp/robosuite.log, which may be another user's.
        macros = "import robosuite.macros\n\nrobosuite.macros.FILE_LOGGING_LEVEL = None\n"
        (site_packages / "robosuite" / "macros_private.py").write_text(macros, encoding="utf-8")


_ADD_LIBERO_GEN = (
    "To download LIBERO-Gen's tasks, run `rungwise setup libero` without --assets. Offline, give "
    f"--assets a clone of {_BPP}."
)
FILES = LiberoFiles()
SIMULATOR = Simulator(
    name="libero",
    requirements=(
        "hf-libero==0.1.6",
        "robosuite==1.4.0",
        "bddl==1.0.1",
        "mujoco==3.3.0",  # from 3.4 on, a fix to box contacts changes the scores
        "numpy==1.26.4",
        "numba==0.68.1",
        "llvmlite==0.50.0",
        "scipy==1.17.1",
        "absl-py==2.5.1",
        "cloudpickle==3.1.3",
        "cycler==0.12.1",
        "easydict==1.15",
        "etils==1.15.0",
        "farama-notifications==0.0.6",
        "future==1.0.0",
        "glfw==2.11.1",
        "gymnasium==1.4.0",
        "kiwisolver==1.5.1",
        "matplotlib==3.11.2",
        "opencv-python-headless==4.11.0.86",
        "packaging==26.4",
        "pillow==13.0.0",
        "pyopengl==4.0.0",
        "pyparsing==3.3.4",
        "python-dateutil==4.0.0",
        "pyyaml==6.0.5",
        "termcolor==3.4.0",
        "typing-extensions==4.16.0",
    ),
    self_test=(
        f"import sys; sys.path.append({str(Path(__file__).parent)!r}); import libero_sim; "
        "scene = libero_sim.Scene('libero_goal/turn_on_the_stove'); scene.reset(0)"
    ),
    pythons=("3.11", "3.12"),
    data=FILES,
)


def task_files(home: Path, suite: str) -> list[Path]:
    """The BDDL files of a suite such as `libero_spatial`, sorted by name."""
    SIMULATOR.python(home)  # says what to do if it is not set up
    if not (files := sorted((SIMULATOR.assets_folder(home) / "suites" / suite).glob("*.bddl"))):
        raise UsageError(f"The tasks of {suite} are not installed in {home}. {_ADD_LIBERO_GEN}")
    return files


def suite_checksum(files: Sequence[Path]) -> str:
    """The SHA-256 of what `sha256sum` prints for these files, in the order of their names."""
    lines = (f"{file_digest(file)}  {file.name}\n" for file in sorted(files, key=lambda f: f.name))
    return hashlib.sha256("".join(lines).encode()).hexdigest()


@contextmanager
def _sources(folders: Sequence[Path], url: str, progress: Progress) -> Iterator[Sequence[Path]]:
    """The user's folders, or without any the publisher's archive, unpacked for a while."""
    if folders:
        yield folders
        return
    progress.note(f"Fetching {url}.")
    with tempfile.TemporaryDirectory() as temporary:
        archive = Path(temporary, "archive.tar.gz")
        download(url, archive, "Without a network, name a clone of that repository with --assets.")
        try:
            shutil.unpack_archive(archive, temporary, filter="data")
        except (shutil.ReadError, EOFError):
            raise RungwiseError(f"{url} did not give a whole archive.") from None
        yield [Path(temporary)]


def _copy_assets(checksums: Mapping[str, str], sources: Sequence[Path], assets: Path) -> None:
    if (found := _find("articulated_objects", sources)) is None:
        raise UsageError(
            f"LIBERO's assets are not in {' or '.join(map(str, sources))}: no folder there is "
            f"named articulated_objects. Give --assets a clone of {_LIBERO}."
        )
    for name, checksum in checksums.items():
        source, target = found.parent / name, assets / name
        if not source.is_file():
            raise UsageError(f"{source} is missing. LIBERO has it at {LIBERO_COMMIT[:7]}.")
        if file_digest(source) != checksum:
            raise UsageError(f"{source} differs from LIBERO's file at {LIBERO_COMMIT[:7]}.")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)


def _lacking_suites(checksums: Mapping[str, str], assets: Path) -> dict[str, str]:
    return {
        suite: checksum
        for suite, checksum in checksums.items()
        if suite_checksum(list((assets / "suites" / suite).glob("*"))) != checksum
    }


def _copy_suites(checksums: Mapping[str, str], sources: Sequence[Path], assets: Path) -> list[str]:
    """Copies and verifies the suites. Returns those that no source has."""
    absent = []
    for suite, checksum in checksums.items():
        if (found := _find(f"bddl_files/{suite}", sources)) is None:
            absent.append(suite)
            continue
        root = found.parents[1]
        files = [
            file
            for folder, suffix in _SUFFIXES.items()
            for file in (root / folder / suite).glob(f"[!.]*{suffix}")
        ]
        if suite_checksum(files) != checksum:
            raise UsageError(
                f"The task files and start states of {suite} in {root} differ from the published "
                f"ones (LIBERO at {LIBERO_COMMIT[:7]}, behavior_prompting at {BPP_COMMIT[:7]})."
            )
        with tempfile.TemporaryDirectory(dir=assets) as temporary:  # so that no copy is partial
            whole, target = Path(temporary, suite), assets / "suites" / suite
            whole.mkdir()
            for file in files:
                shutil.copyfile(file, whole / file.name)
            shutil.rmtree(target, ignore_errors=True)
            target.parent.mkdir(exist_ok=True)
            whole.rename(target)
    return absent


def _find(name: str, sources: Sequence[Path]) -> Path | None:
    return next((found for source in sources for found in sorted(source.rglob(name))), None)
