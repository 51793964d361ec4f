"""The command line of scripts/soak."""
import argparse
import asyncio
import math
import os
import pathlib
import shutil
import sys
import tempfile

from . import acts, enclosure, summary
from .conductor import Conductor, Plan
from .plants import PLANTS
from .record import Record, Surprise
from .rig import Rig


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
    add("--favor", choices=[act.name for act in acts.ACTS], metavar="ACT",
        help="play this act at least half of the time, where it suits")
    add("--verbose", action="store_true", help="list the acts, harms and failures by kind")
    return parser.parse_args()


def main() -> int:
    options = parse()
    enclosure.enter()
    if options.favor:
        acts.favor(options.favor)
    root = pathlib.Path(tempfile.mkdtemp(prefix="cellar-soak-")).resolve()
    rig = Rig(pathlib.Path(os.environ.get("CELLAR_BUILD", "build")).resolve(), root)
    record = Record(options.patience)
    conductor = Conductor(Plan(options.seed, options.requests, options.clients, options.seconds,
                               options.calm, options.plant), rig, record)
    try:
        asyncio.run(conductor.conduct())
    except (Surprise, OSError) as error:
        record.fault(f"the run cannot go on: {error!r}")
    summary.show(record, conductor.before, conductor.after, options.verbose)
    if record.faults:
        print(f"seed {options.seed} failed; the logs are in {root}")
        return 1
    enclosure.unmount(rig.disk)
    shutil.rmtree(root)
    return 0


sys.exit(main())
