"""The person beside the robot, at the terminal in which it is served."""

import os
import select
import sys

from rungwise.remote.link import AttemptError


class Operator:
    """Nothing that was typed before a question counts as its answer."""

    def confirm(self, request: str) -> None:
        if self._choice(f"{request} [y]es, or [s]kip this episode:", "ys") == "s":
            raise AttemptError("The operator skipped this episode.")

    def judge(self, instruction: str) -> bool:
        choice = self._choice(f'Did it succeed at "{instruction}"? [y]es, [n]o, or [v]oid:', "ynv")
        if choice == "v":
            raise AttemptError("The operator declared this episode void.")
        return choice == "y"

    def has_interrupted(self) -> bool:
        """Enter ends the episode that is under way."""
        return sys.stdin.isatty() and bool(select.select([sys.stdin], [], [], 0)[0])

    def _choice(self, question: str, letters: str) -> str:
        while self.has_interrupted() and os.read(sys.stdin.fileno(), 1024):
            pass
        while True:
            # The instruction is a client's text, and must not drive the terminal.
            print("".join(c if c.isprintable() else " " for c in question), end=" ", flush=True)
            if not (line := sys.stdin.readline()):
                raise AttemptError("No operator is at the robot: its terminal gives no input.")
            answer = line.strip().lower()
            if answer in (*letters, "yes", "no", "skip", "void") and answer[0] in letters:
                return answer[0]
