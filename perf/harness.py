"""CPU time and memory of whole runs of Rungwise, lm-eval and Inspect, on the same problems.

    python -m venv peers/lm-eval && peers/lm-eval/bin/pip install 'lm-eval[api]==0.4.13'
    python -m venv peers/lm-eval-hf && peers/lm-eval-hf/bin/pip install 'lm-eval[hf]==0.4.13'
    python -m venv peers/inspect && peers/inspect/bin/pip install inspect-ai==0.3.298 openai
    python perf/harness.py server math500_test.jsonl --peers peers --problems 5000 --repeats 3
    python perf/harness.py local math500_test.jsonl --peers peers --problems 32
    python perf/harness.py turns

`server` asks a stand-in server, which answers at once with the problem's human solution. Rungwise
has its default settings, under which it asks for a stream and gets an event for each token. The
peers ask for whole replies, 32 at a time. Beyond the file's end its problems and solutions repeat,
each copy marked so that none is cached. Each harness is timed on a first model, and then on a
further model with all that it cached during the first.
`local` generates greedily with a real model in bfloat16, on one thread. `turns` is the
multi-turn case, which needs no file and no peer: see harness_turns.py.

Each first run starts with an empty store or log folder, after a small one that fills Python's
bytecode cache. All get the same prompt and keep every response. Rungwise also validates the
problems and grades with its grader; the peers score with a regular expression.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import harness_turns

from support.servers import OpenAIServer, Raw

INSTRUCTION = "Solve this step by step, and put the final answer in a box."
PATTERN = r"\\boxed\{(.*)\}"
CONCURRENCY = 32
CHARS_PER_TOKEN = 3  # as in mathematical text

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


class TokenStreamingServer(OpenAIServer):
    """Streams as vLLM does, with an HTTP chunk and an event for each token, but all at once."""

    def stream(self, whole: dict[str, Any]) -> Raw:
        (choice,), usage = whole.pop("choices"), whole.pop("usage")
        text = choice["message"]["content"]

        def event(delta: dict[str, str], finish: str | None = None) -> str:
            part = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}
            return json.dumps(whole | {"choices": [part]}, separators=(",", ":"))

        before, after = event({"content": "@"}).split('"@"')
        tokens = (text[i : i + CHARS_PER_TOKEN] for i in range(0, len(text), CHARS_PER_TOKEN))
        events = [
            event({"role": "assistant", "content": ""}),
            *(before + json.dumps(token) + after for token in tokens),
            event({"content": ""}, "stop"),
            json.dumps(whole | {"choices": [], "usage": usage}),
            "[DONE]",
        ]
        chunks = [f"data: {data}\n\n" for data in events]
        body = "".join(f"{len(chunk):x}\r\n{chunk}\r\n" for chunk in [*chunks, ""])
        headers = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
        return Raw(200, body.encode(), headers)


@dataclass(frozen=True)
class Job:
    problems: list[dict[str, str]]
    peers: Path
    max_tokens: int
    url: str | None = None  # None runs `model` locally
    model: str = "m"
    batch_size: int = CONCURRENCY


def rungwise(job: Job, folder: Path) -> list[str]:
    settings = [f"instruction={INSTRUCTION}"]
    if job.url:
        settings += [f"model.url={job.url}"]
    else:
        settings += [f"max_tokens={job.max_tokens}"]
        settings += ["compute.precision=bfloat16", "compute.device=cpu"]
    return [
        *(sys.executable, "-m", "rungwise", "run", "harp"),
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
        arguments = f"model={job.model},base_url={job.url}/chat/completions"
        arguments += f",num_concurrent={CONCURRENCY}"
        model = ["--model", "local-chat-completions", "--model_args", arguments]
    else:
        model = ["--model", "hf", "--model_args", f"pretrained={job.model},dtype=bfloat16"]
        model += ["--device", "cpu", "--batch_size", str(job.batch_size)]
    environment = job.peers / ("lm-eval" if job.url else "lm-eval-hf")
    return [
        *(str(environment / "bin/lm_eval"), *model, "--apply_chat_template"),
        *("--tasks", "problems.yaml", "--log_samples", "--output_path", "logs"),
    ]


def inspect(job: Job, folder: Path) -> list[str]:
    (folder / "problems.py").write_text(INSPECT_TASK)
    return [
        *(str(job.peers / "inspect/bin/inspect"), "eval", "problems.py", "--display", "none"),
        *("--model", f"openai-api/local/{job.model}", "--model-base-url", str(job.url)),
        *("--max-connections", str(CONCURRENCY), "--max-tokens", str(job.max_tokens)),
    ]


Harness = Callable[[Job, Path], list[str]]
HARNESSES: dict[str, Harness] = {"rungwise": rungwise, "lm-eval": lm_eval, "inspect": inspect}


class Cost(NamedTuple):
    """Of a process and its children."""

    cpu_s: float
    wall_s: float
    peak_mb: float


def measure(harness: Harness, job: Job, models: Sequence[str]) -> list[Cost]:
    """One run for each model, all in the same new folder."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "problems.jsonl").write_text("\n".join(map(json.dumps, job.problems)))
        return [timed(harness(replace(job, model=model), folder), folder) for model in models]


def timed(command: list[str], folder: Path) -> Cost:
    environment = os.environ | {
        "RUNGWISE_HOME": f"{folder}/home",
        "HF_DATASETS_CACHE": f"{folder}/datasets",
        "HF_DATASETS_OFFLINE": "1",
        "OMP_NUM_THREADS": "1",
        "OPENAI_API_KEY": "none",
        "LOCAL_API_KEY": "none",
        "PYTHONDONTWRITEBYTECODE": "",
    }
    started = time.monotonic()
    with (folder / "output").open("w") as out:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=out, stderr=out)
        _, status, usage = os.wait4(process.pid, 0)
    output = (folder / "output").read_text()
    # Rungwise exits with 1 after a whole run whose responses mostly hit the token cap, as these do.
    unranked = "responses were cut off" in output and (folder / "home/report/index.html").exists()
    if status and not (unranked and os.waitstatus_to_exitcode(status) == 1):
        sys.exit(output[-3000:])
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - started, usage.ru_maxrss / 1024)


def repeated(problems: list[dict[str, str]], count: int) -> list[dict[str, str]]:
    copies = []
    for index in range(count):
        copy, row = index // len(problems), problems[index % len(problems)]
        mark = f"(Copy {copy}.) " if copy else ""
        marked = {key: mark + row[key] for key in ("problem", "solution")}
        copies.append(row | marked | {"unique_id": str(index)})
    return copies


def report(title: str, costs: dict[str, list[Cost]]) -> None:
    """Medians, and each one's CPU time over the first's."""
    medians = {
        name: Cost(*map(statistics.median, zip(*c, strict=True))) for name, c in costs.items()
    }
    for name, cost in medians.items():
        ratio = cost.cpu_s / next(iter(medians.values())).cpu_s
        each = " ".join(f"{run.cpu_s:.1f}" for run in costs[name])
        print(
            f"{title:<22} {name:<18} {cost.cpu_s:6.1f} CPU s {ratio:5.2f}x {cost.wall_s:6.1f} s "
            f"{cost.peak_mb:6.0f} MB ({each})"
        )


def against_a_server(
    job: Job, counts: list[int], names: list[str], models: list[str], repeats: int
) -> None:
    problems = repeated(job.problems, max(counts))
    solutions = {
        (*row["problem"].split(), *INSTRUCTION.split()): row["solution"] for row in problems
    }
    with TokenStreamingServer(
        lambda call: solutions.get(tuple(call.prompt.split()), "A probe.")
    ) as server:
        job = replace(job, url=server.url)
        for name in names:
            measure(HARNESSES[name], replace(job, problems=problems[:40]), models[:1])
        for count in counts:
            costs: dict[str, list[list[Cost]]] = {name: [] for name in names}
            for name in names * repeats:  # in turn, so that all meet the same load
                server.calls.clear()
                sized = replace(job, problems=problems[:count])
                costs[name].append(measure(HARNESSES[name], sized, models))
                if len(server.calls) != (wanted := len(models) * count):
                    sys.exit(f"{name} made {len(server.calls)} requests, and not {wanted}.")
            for index, model in enumerate(models):
                of_model = {name: [pair[index] for pair in costs[name]] for name in names}
                report(f"{count:,}, {model} model", of_model)


def with_a_local_model(job: Job, counts: list[int]) -> None:
    models = [job.model]
    for harness in (rungwise, lm_eval):
        measure(harness, replace(job, problems=job.problems[:1], max_tokens=1), models)
    for count in counts:
        sized = replace(job, problems=job.problems[:count])
        costs = {"rungwise": measure(rungwise, sized, models)}
        for size in (8, 32):
            costs[f"lm-eval, batch {size}"] = measure(
                lm_eval, replace(sized, batch_size=size), models
            )
        report(f"{count:,}", costs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("case", choices=["server", "local", "turns"])
    parser.add_argument("file", type=Path, nargs="?", help="MATH-500, as JSON lines")
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--problems", type=int, nargs="+")
    parser.add_argument("--repeats", type=int, default=1, help="for server")
    parser.add_argument("--first-only", action="store_true", help="time no further model")
    parser.add_argument("--instances", type=int, default=5, help="for turns")
    parser.add_argument("--only", choices=HARNESSES, nargs="+", default=list(HARNESSES))
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--max-tokens", type=int, default=256, help="for local, and the peers")
    options = parser.parse_args()
    if options.case == "turns":
        harness_turns.report(options.instances)
        return
    if not (options.file and options.peers and options.problems):
        parser.error(f"{options.case} needs the file, --peers and --problems.")
    problems = [json.loads(line) for line in options.file.read_text().splitlines()]
    job = Job(problems, options.peers.resolve(), options.max_tokens)
    if options.case == "server":
        models = ["first"] if options.first_only else ["first", "further"]
        against_a_server(job, options.problems, options.only, models, options.repeats)
    else:
        with_a_local_model(replace(job, model=options.model), options.problems)


if __name__ == "__main__":
    main()
