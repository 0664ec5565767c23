"""A lab in a temporary folder, and the `rungwise` command run in it."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml
from safetensors.numpy import save_file

from rungwise.cli import main
from rungwise.core.stage import Evaluation
from rungwise.lab.lab import Lab
from rungwise.lab.planner import evaluate
from rungwise.lab.requests import Selection, requests_for

SUPPORT = Path(__file__).parent
SERVE_COMMAND = [sys.executable, str(SUPPORT / "servers.py"), "{port}", "{path}"]


@dataclass
class Ran:
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


@dataclass
class Bench:
    """The working folder, with the `sums` benchmark at hand as a plug-in."""

    folder: Path
    monkeypatch: object
    capsys: object

    def declare(self, **sections):
        shutil.copy(SUPPORT / "sums.py", self.folder)
        declared = {"plugins": ["sums.py"], "benchmarks": ["sums"], **sections}
        (self.folder / "rungwise.yaml").write_text(yaml.safe_dump(declared, sort_keys=False))
        return Lab.load()

    def rungwise(self, *arguments):
        """The command, in this process."""
        self.monkeypatch.setattr(sys, "argv", ["rungwise", *map(str, arguments)])
        self.capsys.readouterr()
        try:
            main()
        except SystemExit as ended:
            return Ran(ended.code or 0, *self.capsys.readouterr())
        return Ran(0, *self.capsys.readouterr())

    def start(self, *arguments, **options):
        """The command, in a process of its own."""
        return subprocess.Popen(
            [sys.executable, "-m", "rungwise", *map(str, arguments)],
            cwd=self.folder,
            env=os.environ,
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        )


def evaluate_all(lab, **selection):
    """What `rungwise run` would store, without the seconds that Dagster takes."""
    with lab.resources() as resources:
        return [
            evaluate(Evaluation(lab.benchmarks[request.benchmark], request, resources))
            for request in requests_for(lab, Selection(**selection))
        ]


def adds_correctly(call):
    return str(sum(map(int, re.findall(r"\d+", call.prompt))))


def write_checkpoint(folder, reply="0"):
    """A whole checkpoint, for which `SERVE_COMMAND` always says `reply`."""
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps({"model_type": "llama", "reply": reply}))
    (folder / "reply.txt").write_text(reply)
    save_file({"weight": np.zeros(64, np.float32)}, folder / "model.safetensors")
    return folder


def wait_until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value
