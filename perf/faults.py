"""Kills runs, interrupts them, fills their disk and damages their files, and checks each rerun.

    python perf/faults.py [SCENARIO...] [--kills 50] [--seed 0]

Each kind of benchmark first runs undisturbed at its smoke profile. After every fault, the same
command must end with the same trials and scores, and leave no run listed as running and no pool
slot held. Faults come in chains, so that a rerun is itself disturbed.

The full disk is a real one: a small tmpfs, mounted in a namespace of this script's own. That takes
Linux and `unshare`; elsewhere it is left out. The language model is a deterministic stand-in.
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"  # before any import: a fork inherits no threads
import psutil
import yaml
from faults_fixtures import damage, enter_mount_namespace, start_model_server
from faults_runs import (
    FaultError,
    Run,
    outcome,
    require,
    require_intact_store,
    require_no_dead_runs,
    require_no_false_result,
    stored_artifacts,
)

from rungwise.core.store.artifact import DamagedError

SCENARIOS = {
    "language": "harp --model openai:m --limit 48 --set samples=2 --set model.url={url}",
    "policy": "drawanything --model bpp",
    "simulator": "libero-combination --model bpp --limit 2",
    "recorded": "episodes --source sample",
    "ingested": "ig10k",
    "study": "disdain --model disdain",
}
MAX_CHAIN_LENGTH = 10
STOPS_WITHIN_S = 10


class Scenario:
    def __init__(self, command: str, scratch: Path, rng: random.Random) -> None:
        self.arguments = [*command.split(), "--profile", "smoke"]
        self.scratch, self.rng, self.disk = scratch, rng, scratch / "disk"
        self.home, self.baseline = self.disk / "home", scratch / "undisturbed"
        self.used_instance = scratch / "dagster"
        self.disk.mkdir()
        self.reset_home(new_instance=True)
        first = self.start()
        require(first.status() == 0, first.output)
        self.expected = outcome(self.home)
        first.share_imports()
        (self.home / "dagster").rename(self.used_instance)
        self.reset_home()
        before_s = sum(os.times()[2:4])
        self.finish(self.start())
        self.cpu_s = sum(os.times()[2:4]) - before_s
        self.home.rename(self.baseline)

    def start(self) -> Run:
        return Run(self.arguments, self.home, self.scratch)

    def reset_home(self, *, new_instance: bool = False) -> None:
        """Empties the home.

        Pools get one slot, so a slot held by a dead run blocks the next run.
        """
        shutil.rmtree(self.home, ignore_errors=True)
        if not new_instance:  # making one takes a third of a run, so only each first chain does
            shutil.copytree(self.used_instance, self.home / "dagster")
            return
        config = yaml.safe_load((files("rungwise.pipelines") / "dagster.yaml").read_text())
        config["concurrency"]["pools"] = {"default_limit": 1, "granularity": "op"}
        (self.home / "dagster").mkdir(parents=True)
        (self.home / "dagster" / "dagster.yaml").write_text(yaml.safe_dump(config))

    def finish(self, run: Run, *, check_dagster: bool = True) -> None:
        require(run.status() == 0, f"The rerun failed.\n{run.output}")
        require(
            outcome(self.home) == self.expected, "The trials differ from the undisturbed run's."
        )
        require_intact_store(self.home)
        if check_dagster:
            require_no_dead_runs(self.home)

    def stop_repeatedly(self, times: int, stop: Callable[[Run], None]) -> str:
        """Stops each run a random time after it has stored a random number of artifacts."""
        reached: list[int] = []
        chains, artifacts = 0, stored_artifacts(self.baseline)
        max_delay_s = 2 * self.cpu_s / (artifacts + 1)  # twice the mean between two of them
        while len(reached) < times:
            self.reset_home(new_instance=not chains)
            run, chains = self.start(), chains + 1
            length = min(MAX_CHAIN_LENGTH, times - len(reached))
            for count in sorted(self.rng.choices(range(artifacts + 1), k=length)):
                if not run.is_running_after(
                    self.rng.uniform(0, max_delay_s), after_artifacts=count
                ):
                    break
                stop(run)
                reached.append(stored_artifacts(self.home))
                run = self.start()
            self.finish(run)
        spread = ", ".join(f"{n}: {count}" for n, count in sorted(Counter(reached).items()))
        return f"in {chains} chains; by artifacts stored at that moment, {spread}"

    def kills(self, times: int) -> str:
        def kill(run: Run) -> None:
            run.send(signal.SIGKILL)
            run.status()

        return self.stop_repeatedly(times, kill)

    def interrupts(self, times: int) -> str:
        waits_s = []

        def interrupt(run: Run) -> None:
            children, sent_at = run.children(), time.monotonic()
            run.send(signal.SIGINT)
            status = run.status(STOPS_WITHIN_S)
            waits_s.append(time.monotonic() - sent_at)
            if "Report: " not in run.output:  # or it was over already
                is_unstarted = not run.output  # it was still parsing its arguments
                says_how = is_unstarted or "to resume" in run.output
                require(status == 130 and says_how, f"{status}: {run.output}")
                require("Traceback" not in run.output, run.output)
            alive = psutil.wait_procs(children, timeout=2)[1]
            require(all(c.status() == psutil.STATUS_ZOMBIE for c in alive), f"{alive} still run.")

        self.stop_repeatedly(times, interrupt)
        return f"the slowest stopped in {max(waits_s):.1f} s"

    def full_disks(self, times: int) -> str:
        paths = self.baseline.rglob("*")
        needed_kb = sum(path.stat().st_blocks for path in paths if path.is_file()) // 2
        failures = chains = 0
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", self.disk], check=True)
        try:
            while failures < times:
                self._resize(10 * needed_kb)
                self.reset_home(new_instance=not chains)
                size_kb, chains = shutil.disk_usage(self.disk).used // 1024, chains + 1
                while True:
                    # The report comes last and takes the most room, so the first steps are short.
                    size_kb += round(self.rng.uniform(0.2, 1) * (size_kb / 2 + needed_kb / 20))
                    self._resize(size_kb)
                    if (run := self.start()).status() == 0:
                        break
                    failures += 1
                    require(
                        "disk is full" in run.output and "Traceback" not in run.output, run.output
                    )
                self._resize(10 * needed_kb)
                self.finish(self.start())
        finally:
            subprocess.run(["umount", "--lazy", self.disk], check=True)
        return f"{failures} runs hit a full disk, in {chains} chains"

    def damages(self, times: int) -> str:
        """Damages each stored file in turn and reads results, then damages several and reruns."""
        self._restore()
        stored = self._files("store")
        for file in stored:
            whole = file.read_bytes()
            damage(file, self.rng)
            require_no_false_result(self.home, self.expected, file)
            file.write_bytes(whole)
        for number in range(times):
            if killed_first := number % 3 == 2:
                self.reset_home()
                (run := self.start()).is_running_after(self.rng.uniform(0.4, 0.9) * self.cpu_s)
                run.send(signal.SIGKILL)
                run.status()
            else:
                self._restore()
            candidates = self._files("store")
            chosen = self.rng.sample(candidates, min(4, len(candidates))) + self._files("work")
            databases = [file for file in self._files("dagster") if file.suffix == ".db"]
            for file in chosen + self.rng.sample(databases, min(1, len(databases))):
                damage(file, self.rng)
            stamp = self.home / "store" / "format.json"
            if not any(file.exists() for file in candidates if file != stamp):
                stamp.unlink(missing_ok=True)  # as the error says: alone, it could be a user's file
            try:
                self.finish(self.start(), check_dagster=killed_first)
            except FaultError as error:
                raise FaultError(f"{error}\nDamaged: {chosen}") from None
        return f"after each of {len(stored)} files was damaged for readers"

    def _files(self, folder: str) -> list[Path]:
        paths = sorted((self.home / folder).rglob("*"))
        return [path for path in paths if path.is_file() and path.stat().st_size]

    def _restore(self) -> None:
        shutil.rmtree(self.home, ignore_errors=True)
        shutil.copytree(self.baseline, self.home)

    def _resize(self, size_kb: int) -> None:
        option = f"remount,size={size_kb}k"
        subprocess.run(["mount", "-t", "tmpfs", "-o", option, "tmpfs", self.disk], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS), help=", ".join(SCENARIOS))
    counts = {"kills": 50, "interrupts": 5, "full_disks": 5, "damages": 6}
    for fault, count in counts.items():
        parser.add_argument(f"--{fault.replace('_', '-')}", type=int, default=count)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.full_disks *= enter_mount_namespace()
    url, broken = start_model_server(), 0
    for name in options.scenarios:
        scratch = Path(tempfile.mkdtemp(prefix=f"faults-{name}-"))
        scenario = Scenario(
            SCENARIOS[name].format(url=url), scratch, random.Random(f"{options.seed}{name}")
        )
        print(f"{name}: an undisturbed run takes {scenario.cpu_s:.1f} CPU s", flush=True)
        for fault in filter(vars(options).get, counts):
            times, before = getattr(options, fault), os.times()
            try:
                verdict = f"ok, {getattr(scenario, fault)(times)}"
            except (FaultError, DamagedError) as error:
                verdict, broken = f"BROKEN: {error}", broken + 1
            cpu_s, wall_s = sum(os.times()[:4]) - sum(before[:4]), os.times()[4] - before[4]
            print(f"  {times} {fault} ({cpu_s:.0f} CPU s, {wall_s:.0f} s): {verdict}", flush=True)
        shutil.rmtree(scratch)
    sys.exit(1 if broken else 0)


if __name__ == "__main__":
    main()
