"""Copies of a kernel with one thread, in this build and in another."""
import pathlib

from . import product
from .copying import Kernel
from .measure import Report, medians_in_turn
from .snapshots import HOLDINGS, REST_SECONDS, SAMPLES

# No slower, but for noise.
TARGET = 1.05

SAMPLERS = {"snapshot": Kernel.snapshot, "a protected x=1": Kernel.protected_cell,
            "undo": Kernel.undo, "fork": Kernel.fork}


def copying(report: Report, other: pathlib.Path, held: str, setup: str, samples: int,
            rest: float) -> None:
    with product.serve() as ours, product.serve(programs=other.resolve() / "bin") as theirs:
        new, old = Kernel(ours, setup), Kernel(theirs, setup)
        for what, sample in SAMPLERS.items():
            now, then, our_fork, their_fork = medians_in_turn(
                samples, rest, lambda: sample(new), lambda: sample(old),
                new.bare_fork, old.bare_fork)
            # A large kernel's fork is up to half as slow again by where its pages happen to lie.
            then *= our_fork / their_fork if setup else 1
            report.within(f"{what}, {held}", now, "the other build", then, TARGET)


def run(report: Report, other: pathlib.Path) -> None:
    copying(report, other, "empty", "", 10 * SAMPLES, REST_SECONDS / 10)
    copying(report, other, "500 MB", HOLDINGS["one array"], SAMPLES, REST_SECONDS)
