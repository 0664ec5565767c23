"""HARP at the paper's size against a local server: CPU time for each request, and peak memory.

    python perf/harp_scale.py math500_test.jsonl --problems 1 300 1200 4780 --samples 64

The problems are MATH-500's, repeated with a mark to stand in for HARP's 4,780. The server is a
stand-in that answers at once, with a text of its own for each request: 1,500 characters of human
solutions, as long as the paper's responses, and half of the time the right answer. Each size is a
whole `rungwise run` in an empty home, report included. The smallest is the baseline: what a run
costs however few its requests.
"""

import argparse
import asyncio
import json
import random
import re
import sys
import threading
import time
from functools import partial
from pathlib import Path

from harness import Job, measure, repeated

RESPONSE_CHARS = 1500
WRONG_ANSWERS = 8  # for each problem


class Server(asyncio.Protocol):
    """A minimal HTTP server, which leaves the cores to the process being measured."""

    requests = 0  # for samples, and not for probes

    def __init__(self, answers: list[str], prose: str) -> None:
        self.answers, self.prose, self.unread = answers, prose, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self.unread += data
        head, blank_line, body = self.unread.partition(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: (\d+)", head)
        if blank_line and len(body) >= (int(length[1]) if length else 0):
            self.unread = b""
            Server.requests += bool(body) and b"x-rungwise-probe" not in head.lower()
            reply = json.dumps(self.reply(body) if body else {"data": [{"id": "m"}]}).encode()
            self.transport.write(
                b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(reply), reply)
            )

    def reply(self, body: bytes) -> dict[str, object]:
        number = int(re.findall(rb"\(Number (\d+)\.\)", body)[0])
        start = random.randrange(len(self.prose) - RESPONSE_CHARS)
        is_right = random.random() < 0.5
        answer = self.answers[number] if is_right else random.randrange(WRONG_ANSWERS) + number
        text = f"{self.prose[start : start + RESPONSE_CHARS]}\n\nAnswer: $\\boxed{{{answer}}}$"
        return {
            "model": "m",
            "choices": [{"finish_reason": "stop", "message": {"content": text}}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 500},
        }


def serve(problems: list[dict[str, str]]) -> str:
    prose = " ".join(row["solution"] for row in problems[:500]).replace("\\boxed", "")
    loop = asyncio.new_event_loop()
    protocol = partial(Server, [row["answer"] for row in problems], prose)
    server = loop.run_until_complete(loop.create_server(protocol, "127.0.0.1"))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"


def command(samples: int, job: Job, folder: Path) -> list[str]:
    settings = [f"samples={samples}", f"model.url={job.url}", "model.concurrency=32"]
    return [
        *(sys.executable, "-m", "rungwise", "run", "harp", "--profile", "paper"),
        *("--source", "problems.jsonl", "--model", "openai:m"),
        *(word for setting in settings for word in ("--set", setting)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", type=Path, help="MATH-500, as JSON lines")
    parser.add_argument("--problems", type=int, nargs="+", default=[1, 300, 1200, 4780])
    parser.add_argument("--samples", type=int, default=64)
    options = parser.parse_args()
    rows = [json.loads(line) for line in options.file.read_text().splitlines()]
    problems = [
        row | {"problem": f"{row['problem']} (Number {number}.)"}
        for number, row in enumerate(repeated(rows, max(options.problems)))
    ]
    url, baseline = serve(problems), None
    for count in sorted(options.problems):
        Server.requests, started_at = 0, time.monotonic()
        job = Job(problems[:count], peers=Path(), max_tokens=0, url=url)
        [(cpu_s, _, peak_mb)] = measure(partial(command, options.samples), job, ["m"])
        if (requests := Server.requests) != count * options.samples:
            sys.exit(f"{requests} requests were made for {count} × {options.samples} samples.")
        line = f"{count:>6,} problems {requests:>8,} requests {cpu_s:7.1f} CPU s "
        line += f"{time.monotonic() - started_at:6.0f} s {peak_mb:6.0f} MB"
        if baseline:
            line += f" {1000 * (cpu_s - baseline[0]) / (requests - baseline[1]):6.2f} ms a request"
        baseline = baseline or (cpu_s, requests)
        print(line, flush=True)


if __name__ == "__main__":
    main()
