"""The command line of scripts/soak."""
import argparse
import asyncio
import math
import os
import pathlib
import shutil
import sys
import tempfile

from . import actions, namespaces, summary
from .runner import Runner, Plan
from .plants import PLANTS
from .record import Record, Failure
from .testbed import Testbed


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/soak", description="See docs/testing.md.")
    add = parser.add_argument
    add("--seed", type=int, default=0, help="of every choice that the clients and the harm make")
    add("--requests", type=int, default=1_000_000, help="how many to send (%(default)s)")
    add("--clients", type=int, default=50, help="how many send them (%(default)s)")
    add("--seconds", type=float, default=math.inf, help="stop sending after this long")
    add("--patience", type=float, default=120, help="seconds for a response (%(default)s)")
    add("--calm", action="store_true", help="do no harm, and excuse no failure")
    add("--plant", choices=PLANTS, help="add a proxy that " + "; or ".join(PLANTS.values()))
    add("--favor", choices=[action.name for action in actions.ACTIONS], metavar="ACTION",
        help="perform this action at least half of the time, where it suits")
    add("--verbose", action="store_true", help="list the actions, harms and failures by kind")
    return parser.parse_args()


def main() -> int:
    options = parse()
    namespaces.enter()
    if options.favor:
        actions.favor(options.favor)
    root = pathlib.Path(tempfile.mkdtemp(prefix="cellar-soak-")).resolve()
    testbed = Testbed(pathlib.Path(os.environ.get("CELLAR_BUILD", "build")).resolve(), root)
    record = Record(options.patience)
    runner = Runner(Plan(options.seed, options.requests, options.clients, options.seconds,
                         options.calm, options.plant), testbed, record)
    try:
        asyncio.run(runner.run())
    except (Failure, OSError) as error:
        record.fault(f"the run cannot go on: {error!r}")
    summary.show(record, runner.before, runner.after, options.verbose)
    if record.faults:
        print(f"seed {options.seed} failed; the logs are in {root}")
        return 1
    namespaces.unmount(testbed.disk)
    shutil.rmtree(root)
    return 0


sys.exit(main())
