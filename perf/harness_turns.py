"""CPU time for each turn of `lumina`, beside that of posting the same requests and nothing else.

    python perf/harness.py turns

A stand-in server, in a process of its own, gives the expert's replies at once. The run has the
paper's horizons of 1 to 32, all six conditions and 16 requests at a time. Timed is all of this
process from an empty store to the scores: tasks, prompts, HTTP, the journal, parsing, transcripts
and statistics. A smaller run comes first, so imports are left out, as is Dagster's fixed cost.
"""

import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from rungwise.benchmarks.lumina import BENCHMARK
from rungwise.benchmarks.lumina.settings import LuminaSettings
from rungwise.benchmarks.lumina.tasks import episodes_of, generate_tasks
from rungwise.core.store.fingerprint import fingerprint
from rungwise.lab.planner import evaluate
from rungwise.language import LanguageModels, LanguageModelSettings, Response
from rungwise.language.remote.openai import OpenAI
from support.language import Lab
from support.servers import OpenAIServer

Body = dict[str, Any]
SDK_REQUESTS = 500


def expert_turns(settings: LuminaSettings) -> list[tuple[Body, str]]:
    turns = []
    for episode in episodes_of(generate_tasks(BENCHMARK.worlds(settings), settings), settings):
        while turn := episode.next_turn():
            said = [
                ("system", turn.prompt.system),
                *turn.prompt.history,
                ("user", turn.prompt.text),
            ]
            messages = [{"role": role, "content": text} for role, text, *_ in said]
            turns.append(({"model": "m", "messages": messages}, reply := episode.expert_reply()))
            episode.receive(Response(text=reply))
    return turns


def serve(turns: list[tuple[Body, str]], urls: "multiprocessing.Queue[str]") -> None:
    replies = {fingerprint(body["messages"]): reply for body, reply in turns}
    with OpenAIServer(lambda call: replies[fingerprint(call.body.pop("messages"))]) as server:
        urls.put(server.url)
        multiprocessing.parent_process().join()


def whole_run(url: str, home: Path, settings: dict[str, Any]) -> None:
    with LanguageModels() as models:
        request = {"profile": "paper", "settings": settings}
        result = evaluate(
            Lab(home).evaluation(models, benchmark=BENCHMARK, request=request, url=url)
        )
    if result.trials["metrics.success"].sum() != len(result.trials):
        sys.exit("The expert's replies did not solve every task.")


def each_ms(work: Callable[[], object], count: int) -> float:
    started = time.process_time()
    work()
    return (time.process_time() - started) / count * 1000


def report(instances: int) -> None:
    import openai

    turns, urls = expert_turns(LuminaSettings(instances=instances)), multiprocessing.Queue()
    multiprocessing.Process(target=serve, args=(turns, urls), daemon=True).start()
    url, bodies = urls.get(), [body for body, _ in turns]
    provider = OpenAI("m", LanguageModelSettings(url=url))
    post, sdk = provider.endpoint().request, openai.OpenAI(base_url=url, api_key="none")
    some = bodies[:: max(1, len(bodies) // SDK_REQUESTS)]
    sdk.chat.completions.create(**bodies[0])
    with tempfile.TemporaryDirectory() as folder:
        whole_run(url, Path(folder, "first"), {"instances": 1, "horizons": 1})
        ours = each_ms(lambda: whole_run(url, Path(folder), {"instances": instances}), len(turns))
    bare = each_ms(
        lambda: [post("/chat/completions", body, 60).json() for body in bodies], len(turns)
    )
    vendors = each_ms(lambda: [sdk.chat.completions.create(**body) for body in some], len(some))
    print(f"{len(turns):,} turns; CPU ms for each")
    print(f"  the whole run                  {ours:6.2f}")
    print(f"  our HTTP client alone          {bare:6.2f}")
    print(f"  the whole run beyond that      {ours - bare:6.2f}")
    print(f"  the OpenAI SDK alone           {vendors:6.2f}  {vendors / ours:.1f}x the whole run")
