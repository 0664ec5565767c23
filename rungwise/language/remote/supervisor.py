"""Runs a server until our standard input closes, which it does even if Rungwise is killed.

    python -I supervisor.py COMMAND...

It is run as a script, and imports nothing of Rungwise.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable

GRACE_S = 5.0


def supervise(command: list[str]) -> int:
    ended = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: ended.set())
    try:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return 127

    def end_after(wait: Callable[[], object]) -> None:
        wait()
        ended.set()

    for wait in (server.wait, lambda: os.read(sys.stdin.fileno(), 1)):
        threading.Thread(target=end_after, args=(wait,), daemon=True).start()
    ended.wait()
    # The whole group, since servers such as vLLM leave workers behind that hold the GPU.
    for stop in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(server.pid, stop)
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(GRACE_S)
    return server.returncode or 0


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[1:]))
