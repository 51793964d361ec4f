"""Runs the groups named on the command line, or all. Exits 1 if a target is missed."""
import argparse
import importlib
import os
import platform
import sys

from .measure import Report

GROUPS = ["starting", "running", "scale", "shell", "snapshots", "checkpoints", "host", "documents",
          "backends"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("--chart", metavar="FILE", help="draw the ratios to ipykernel")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    arguments = parser.parse_args()
    for group in set(arguments.groups) - set(GROUPS):
        parser.error(f"there is no group {group}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Linux {platform.release()}, "
          f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}")
    report = Report()
    for group in arguments.groups or GROUPS:
        print(f"\n{group}")
        importlib.import_module(f"{__package__}.{group}").run(report)
    if arguments.chart:
        if not report.headlines:
            parser.error("--chart needs the group starting or running")
        from . import chart
        chart.draw(report.headlines, arguments.chart)
    return 1 if report.missed else 0


sys.exit(main())
