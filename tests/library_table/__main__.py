"""The command line of scripts/libraries. Exits 1 unless every outcome is good."""
import argparse
import contextlib
import os
import platform
import subprocess
import sys
import textwrap
import time

import processes

from . import computing, databases
from .case import WAYS
from .outcomes import Fault
from .trial import Trial

CASES = {case.name: case for case in [*computing.CASES, *databases.CASES]}

BUSY_PER_CORE = 2


def parse():
    parser = argparse.ArgumentParser(prog="scripts/libraries", description="See docs/testing.md.")
    add = parser.add_argument
    add("--rounds", type=int, default=100, help="uses of each kind of copy (%(default)s)")
    add("--load", action="store_true", help=f"run {BUSY_PER_CORE} busy processes for each core")
    add("--patience", type=float, default=30, help="seconds that make a hang (%(default)s)")
    add("--stacks", action="store_true", help="after a hang, show the threads' stacks with gdb")
    add("--verbose", action="store_true", help="show each case's guards and time")
    add("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    options = parser.parse_args()
    for name in set(options.cases) - set(CASES):
        parser.error(f"there is no case {name}; --help lists them")
    if options.rounds < 1 or options.patience <= 0:
        parser.error("--rounds and --patience must be positive")
    return options


@contextlib.contextmanager
def load(count):
    # Each ends by itself if this process is killed.
    spin = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(100_000))"
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", spin])).kill)
        yield


def show_stacks(supervisor):
    for pid in supervisor.descendants():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if len(os.listdir(f"/proc/{pid}/task")) > 1:
                print(f"process {pid}: {processes.arguments(pid)}", file=sys.stderr, flush=True)
                subprocess.run(["gdb", "-nx", "-batch", "-iex", "set sysroot /", "-p", str(pid),
                                "-ex", "set print frame-arguments none",
                                "-ex", "thread apply all backtrace 25"], stdout=sys.stderr)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def tally(outcomes):
    return ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())


def try_case(case, options):
    """Prints its row, and returns whether all went well."""
    began = time.monotonic()
    trial = Trial(case, options.patience, show_stacks if options.stacks else lambda _: None)
    try:
        trial.run(options.rounds)
    except (Fault, TimeoutError) as error:
        print(f"{case.name} does not work even before a copy: {error!s:.1500}\nIf a library is "
              "missing, run scripts/conda --all-libraries", file=sys.stderr)
        row(case.title, "", "", *["NOT TRIED"] * len(WAYS))
        return False
    row(case.title, trial.version, trial.threads,
        *(tally(trial.outcomes[way]) if way in case.ways else "" for way in WAYS))
    if options.verbose:
        for (way, kind), message in trial.guards.items():
            print(f"  {way}: guard {kind}: {message}", file=sys.stderr)
        print(f"  took {time.monotonic() - began:.1f} s", file=sys.stderr)
    return not any(map(trial.faults, case.ways))


def main():
    options = parse()
    busy = BUSY_PER_CORE * os.cpu_count() * options.load
    print(textwrap.fill(
        f"`{' '.join(['scripts/libraries', *sys.argv[1:]])}`: {options.rounds} rounds on "
        f"{os.cpu_count()} {platform.machine()} cores" + f" with {busy} busy processes" * bool(busy)
        + f", Linux {platform.release().partition('-')[0]} and Python {platform.python_version()}. "
        "An *announced* use raised an exception that a guard had warned of, and then worked after "
        "the guard's remedy.", 100, break_on_hyphens=False), end="\n\n")
    row("library", "version", "threads", *WAYS)
    row(*["---"] * (3 + len(WAYS)))
    with load(busy):
        verdicts = [try_case(CASES[name], options) for name in options.cases or CASES]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
