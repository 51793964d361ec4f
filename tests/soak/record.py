"""What a run has done, and what it has found."""
import collections
import re
import sys
import time

MOST_FAULTS = 20


class Failure(Exception):
    """An outcome that is wrong, whatever has been done to the supervisor."""


class Excusable(Failure):
    """An outcome that is wrong only if nothing is being done to the supervisor."""


class Record:
    def __init__(self, patience: float) -> None:
        self.patience = patience
        self.began = time.monotonic()
        self.is_chaotic = False
        self.sent = self.answered = self.abandoned = 0
        self.actions: collections.Counter[str] = collections.Counter()
        self.harms: collections.Counter[str] = collections.Counter()
        self.excused: collections.Counter[str] = collections.Counter()
        self.faults: list[str] = []

    def elapsed(self) -> float:
        return time.monotonic() - self.began

    def fault(self, text: str) -> None:
        self.faults.append(text)
        if len(self.faults) <= MOST_FAULTS:
            print(f"FAULT at {self.elapsed():.1f} s: {text:.1500}", file=sys.stderr, flush=True)

    def judge(self, where: str, failure: Failure) -> None:
        if self.is_chaotic and isinstance(failure, Excusable):
            # Without its names and numbers, so that those of a kind are counted together.
            self.excused[re.sub(r"[\w/.-]*\d[\w/.-]*", "N", f"{failure!s:.200}")] += 1
        else:
            self.fault(f"{where}: {failure}")

    def is_hopeless(self) -> bool:
        return len(self.faults) >= MOST_FAULTS
