"""For `faults.py`: a stand-in model, a place in which to mount, and ways to damage a file."""

import multiprocessing
import os
import random
import re
import shutil
import subprocess
import sys
import threading
import zlib
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.servers import OpenAIServer

_UNSHARE = ["unshare", "--map-root-user", "--mount"]


def serve_a_model() -> str:
    """In a process of its own, so that this one forks without threads."""
    server = OpenAIServer(lambda call: f"Answer: {zlib.crc32(repr(call.body).encode()) % 20}")

    def serve() -> None:
        with server:
            threading.Event().wait()

    multiprocessing.get_context("fork").Process(target=serve, daemon=True).start()
    return server.url


def enter_own_namespace() -> bool:
    """Starts this script again where it may mount, and nobody else sees what it does."""
    if os.environ.get("FAULTS_MAY_MOUNT"):
        return True
    if shutil.which("unshare") and subprocess.run([*_UNSHARE, "true"]).returncode == 0:
        command = [*_UNSHARE, sys.executable, *sys.argv]
        os.execvpe("unshare", command, os.environ | {"FAULTS_MAY_MOUNT": "1"})
    print("No namespace of its own can be had here, so full disks are left out.")
    return False


def damage(file: Path, rng: random.Random) -> None:
    data = bytearray(file.read_bytes())
    at = rng.randrange(len(data))
    digits = [found.start() for found in re.finditer(rb"\d", data)]
    match rng.choice(["digit", "digit", "bit", "zeros", "cut", "gone"]):
        # The stamp's one digit is its version, and a higher one is rightly refused.
        case "digit" if digits and file.name != "format.json":
            data[rng.choice(digits)] ^= 1
        case "bit" if file.name != "format.json":
            data[at] ^= 1 << rng.randrange(8)
        case "zeros":
            data[at : at + 4096] = bytes(len(data[at : at + 4096]))
        case "gone":
            return file.unlink()
        case _:
            del data[at:]
    file.write_bytes(data)
    return None
