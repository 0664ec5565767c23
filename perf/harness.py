"""CPU time and memory of whole runs of Rungwise, lm-eval and Inspect, on the same problems.

    python -m venv peers/lm-eval && peers/lm-eval/bin/pip install 'lm-eval[api,hf]==0.4.13'
    python -m venv peers/inspect && peers/inspect/bin/pip install inspect-ai==0.3.298 openai
    python perf/harness.py server math500_test.jsonl --peers peers --problems 500 5000
    python perf/harness.py local math500_test.jsonl --peers peers --problems 32
    python perf/harness.py turns

`server` asks a stand-in server, 32 requests at a time, which answers at once with the problem's
human solution. Beyond the file's end its problems repeat, each copy marked so that none is cached.
`local` generates greedily with a real model in bfloat16, on one thread. `turns` is the
multi-turn case, which needs no file and no peer: see harness_turns.py.

Each run starts with an empty store or log folder, after a small one that fills Python's bytecode
cache. All get the same prompt and keep every response. Rungwise also validates the problems and
grades with its grader; the peers score with a regular expression.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import harness_turns

from support.servers import OpenAIServer

INSTRUCTION = "Solve this step by step, and put the final answer in a box."
PATTERN = r"\\boxed\{(.*)\}"
CONCURRENCY = 32

INSPECT_TASK = f"""
from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import pattern
from inspect_ai.solver import generate, prompt_template

@task
def problems():
    fields = FieldSpec(input="problem", target="answer", id="unique_id")
    solver = [prompt_template("{{prompt}}\\n\\n{INSTRUCTION}"), generate()]
    return Task(json_dataset("problems.jsonl", fields), solver=solver, scorer=pattern({PATTERN!r}))
"""


@dataclass(frozen=True)
class Job:
    problems: list[dict[str, str]]
    peers: Path
    max_tokens: int
    url: str | None = None  # None runs `model` locally
    model: str = "m"
    batch_size: int = CONCURRENCY


def rungwise(job: Job, folder: Path) -> list[str]:
    settings = [f"max_tokens={job.max_tokens}", f"instruction={INSTRUCTION}"]
    if job.url:
        settings += [f"model.url={job.url}", f"model.concurrency={CONCURRENCY}"]
    else:
        settings += ["compute.precision=bfloat16", "compute.device=cpu"]
    return [
        *(str(Path(sys.executable).with_name("rungwise")), "run", "harp"),
        *("--source", "problems.jsonl", "--model", f"{'openai' if job.url else 'hf'}:{job.model}"),
        *(word for setting in settings for word in ("--set", setting)),
    ]


def lm_eval(job: Job, folder: Path) -> list[str]:
    first_match = [{"function": "regex", "regex_pattern": PATTERN}, {"function": "take_first"}]
    task = {
        "task": "problems",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": "problems.jsonl"}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": f"{{{{problem}}}}\n\n{INSTRUCTION}",
        "doc_to_target": "{{answer}}",
        "generation_kwargs": {"until": [], "do_sample": False, "max_gen_toks": job.max_tokens},
        "filter_list": [{"name": "box", "filter": first_match}],
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    (folder / "problems.yaml").write_text(json.dumps(task))
    if job.url:
        arguments = f"model=m,base_url={job.url}/chat/completions,num_concurrent={CONCURRENCY}"
        model = ["--model", "local-chat-completions", "--model_args", arguments]
    else:
        model = ["--model", "hf", "--model_args", f"pretrained={job.model},dtype=bfloat16"]
        model += ["--device", "cpu", "--batch_size", str(job.batch_size)]
    return [
        *(str(job.peers / "lm-eval/bin/lm_eval"), *model, "--apply_chat_template"),
        *("--tasks", "problems.yaml", "--log_samples", "--output_path", "logs"),
    ]


def inspect(job: Job, folder: Path) -> list[str]:
    (folder / "problems.py").write_text(INSPECT_TASK)
    return [
        *(str(job.peers / "inspect/bin/inspect"), "eval", "problems.py", "--display", "none"),
        *("--model", "openai-api/local/m", "--model-base-url", str(job.url)),
        *("--max-connections", str(CONCURRENCY), "--max-tokens", str(job.max_tokens)),
    ]


Harness = Callable[[Job, Path], list[str]]
HARNESSES: dict[str, Harness] = {"rungwise": rungwise, "lm-eval": lm_eval, "inspect": inspect}


def measure(harness: Harness, job: Job) -> tuple[float, float]:
    """CPU seconds of the process and its children, and the peak memory in MB."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "problems.jsonl").write_text("\n".join(map(json.dumps, job.problems)))
        environment = os.environ | {
            "RUNGWISE_HOME": f"{folder}/home",
            "HF_DATASETS_CACHE": f"{folder}/datasets",
            "HF_DATASETS_OFFLINE": "1",
            "OMP_NUM_THREADS": "1",
            "OPENAI_API_KEY": "none",
            "LOCAL_API_KEY": "none",
            "PYTHONDONTWRITEBYTECODE": "",
        }
        with (folder / "output").open("w") as output:
            process = subprocess.Popen(
                harness(job, folder), cwd=folder, env=environment, stdout=output, stderr=output
            )
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit((folder / "output").read_text()[-3000:])
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def repeated(problems: list[dict[str, str]], count: int) -> list[dict[str, str]]:
    copies = []
    for index in range(count):
        copy, row = index // len(problems), problems[index % len(problems)]
        mark = f" (Copy {copy}.)" if copy else ""
        copies.append(row | {"problem": row["problem"] + mark, "unique_id": str(index)})
    return copies


def report(problems: int, figures: dict[str, tuple[float, float]]) -> None:
    for name, (cpu_s, peak_mb) in figures.items():
        ratio = cpu_s / next(iter(figures.values()))[0]
        print(f"{problems:>6} {name:<18} {cpu_s:6.1f} CPU s {ratio:5.1f}x {peak_mb:6.0f} MB")


def against_a_server(job: Job, counts: list[int], names: list[str]) -> None:
    problems = repeated(job.problems, max(counts))
    solutions = {f"{row['problem'].strip()}\n\n{INSTRUCTION}": row["solution"] for row in problems}
    by_words = {tuple(prompt.split()): solution for prompt, solution in solutions.items()}
    with OpenAIServer(lambda call: by_words[tuple(call.prompt.split())]) as server:
        for name in names:
            measure(HARNESSES[name], replace(job, url=server.url, problems=problems[:40]))
        for count in counts:
            figures = {}
            for name in names:
                server.calls.clear()
                sized = replace(job, url=server.url, problems=problems[:count])
                figures[name] = measure(HARNESSES[name], sized)
                if len(server.calls) != count:
                    sys.exit(f"{name} made {len(server.calls)} requests for {count} problems.")
            report(count, figures)


def with_a_local_model(job: Job, counts: list[int]) -> None:
    for harness in (rungwise, lm_eval):
        measure(harness, replace(job, problems=job.problems[:1], max_tokens=1))
    for count in counts:
        sized = replace(job, problems=job.problems[:count])
        figures = {"rungwise": measure(rungwise, sized)}
        for batch_size in (8, 32):
            figures[f"lm-eval, batch {batch_size}"] = measure(
                lm_eval, replace(sized, batch_size=batch_size)
            )
        report(count, figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("case", choices=["server", "local", "turns"])
    parser.add_argument("file", type=Path, nargs="?", help="MATH-500, as JSON lines")
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--problems", type=int, nargs="+")
    parser.add_argument("--instances", type=int, default=5, help="for turns")
    parser.add_argument("--only", choices=HARNESSES, nargs="+", default=list(HARNESSES))
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--max-tokens", type=int, default=256)
    options = parser.parse_args()
    if options.case == "turns":
        harness_turns.report(options.instances)
        return
    if not (options.file and options.peers and options.problems):
        parser.error(f"{options.case} needs the file, --peers and --problems.")
    problems = [json.loads(line) for line in options.file.read_text().splitlines()]
    job = Job(problems, options.peers.resolve(), options.max_tokens)
    if options.case == "server":
        against_a_server(job, options.problems, options.only)
    else:
        with_a_local_model(replace(job, model=options.model), options.problems)


if __name__ == "__main__":
    main()
