"""Runs the groups named on the command line, or all. Exits 1 if a target is missed."""
import argparse
import importlib
import os
import pathlib
import platform
import sys

from . import against
from .measure import Report

GROUPS = ["starting", "running", "ipython", "scale", "forks", "shell", "snapshots", "threads",
          "checkpoints", "files", "processes", "network", "host", "documents", "backends"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("--chart", metavar="FILE", help="draw the ratios to ipykernel")
    parser.add_argument("--against", metavar="BUILD", type=pathlib.Path,
                        help="compare copies with another build's, and run only the named groups")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    arguments = parser.parse_args()
    for group in set(arguments.groups) - set(GROUPS):
        parser.error(f"there is no group {group}")
    if arguments.against and not (arguments.against / "bin/supervisor").exists():
        parser.error(f"{arguments.against} has no bin/supervisor; name a folder that make built")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Linux {platform.release()}, "
          f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}")
    report = Report()
    if arguments.against:
        print(f"\nagainst {arguments.against}")
        against.run(report, arguments.against)
    for group in arguments.groups or ([] if arguments.against else GROUPS):
        print(f"\n{group}")
        importlib.import_module(f"{__package__}.{group}").run(report)
    if arguments.chart:
        if not report.headlines:
            parser.error("--chart needs the group starting or running")
        from . import chart
        chart.draw(report.headlines, arguments.chart)
    return 1 if report.missed else 0


sys.exit(main())
