"""Rungwise as users get it: a wheel, built from the source distribution, outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDERS = ("assets", "pipelines", "resources")


def test_the_wheel_holds_every_file_and_runs_without_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    # As a checkout without symbolic links has it.
    for folder in ("rungwise", *FOLDERS):
        ignore = shutil.ignore_patterns("__pycache__", *(FOLDERS if folder == "rungwise" else ()))
        shutil.copytree(ROOT / folder, source / folder, ignore=ignore)
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    expected = {
        Path("rungwise", file.relative_to(source))
        .as_posix()
        .replace("rungwise/rungwise/", "rungwise/")
        for file in source.glob("*/**/*")
        if file.is_file()
    }
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected
        wheel.extractall(site)

    # -S leaves out the editable install, so only the wheel and its dependencies can be imported.
    libraries = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
    ran = subprocess.run(
        [sys.executable, "-S", "-m", "rungwise", "run", "harp", "--profile", "smoke"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": libraries, "RUNGWISE_HOME": str(tmp_path / "home")},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    assert (tmp_path / "home" / "report" / "index.html").exists()
