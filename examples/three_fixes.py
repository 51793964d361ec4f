#!/usr/bin/env python3
"""Tries three fixes for a failing test in three isolated forks, and merges the one that passes.

The project is a Git checkout that this makes in a temporary folder, or in the new folder that is
named: three_fixes.py [FOLDER]. Each fork edits, commits and tests its own copy, so the checkout
changes only at the merge. This needs git, pytest, and the package that docs/client.md describes.
"""
import argparse
import asyncio
import json
import pathlib
import shlex
import subprocess
import sys
import tempfile
import time

import cellar

BUG = "return ordered[middle]"
FILES = {
    "stats.py": f"""\
def median(values):
    ordered = sorted(values)
    middle = len(ordered) // 2
    {BUG}
""",
    "test_stats.py": """\
from stats import median

def test_odd():
    assert median([9, 1, 2]) == 2

def test_even():
    assert median([10, 1, 2, 3]) == 2.5
""",
}

# These stand for a model's attempts.
FIXES = {
    "Take the lower middle": "return ordered[middle - 1]",
    "Average the two middles": "return (ordered[middle] + ordered[~middle]) / 2",
    "Take the mean": "return sum(ordered) / len(ordered)",
}

GIT = ["git", "-c", "user.name=Example", "-c", "user.email=example@example.org"]
PYTEST = shlex.join([sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"])


def git(checkout: pathlib.Path, *words: str) -> str:
    return subprocess.check_output([*GIT, "-C", checkout, *words], text=True)


def make_checkout(checkout: pathlib.Path) -> None:
    for name, text in FILES.items():
        (checkout / name).write_text(text)
    git(checkout, "init", "-q")
    git(checkout, "add", ".")
    git(checkout, "commit", "-qm", "Add median")


async def attempt(fork: cellar.AsyncSession, title: str) -> bool:
    await fork.tool("edit_file", {"path": "stats.py", "old": BUG, "new": FIXES[title]})
    (await fork.run(shlex.join([*GIT, "commit", "-qam", title]))).check()
    return (await fork.run(PYTEST)).ok


async def repair(checkout: pathlib.Path) -> dict[str, object]:
    began = time.monotonic()
    async with cellar.AsyncSession(kernel="bash", workspace=checkout,
                                   python=sys.executable) as parent:
        forks = {title: await parent.fork(isolate=True) for title in FIXES}
        outcomes = await asyncio.gather(*(attempt(fork, title) for title, fork in forks.items()))
        passed = dict(zip(forks, outcomes))
        if not any(outcomes):
            raise SystemExit(f"no fix passes `{PYTEST}`; is pytest installed?")
        winner = next(forks[title] for title in forks if passed[title])
        patch = (await winner.changes(patch=True)).patch
        await winner.merge()
        for fork in forks.values():
            await fork.close()
        return {
            "passed": passed,
            "patch": patch,
            "checkout_passes": (await parent.run(PYTEST)).ok,
            "log": git(checkout, "log", "--format=%s").splitlines(),
            "seconds": round(time.monotonic() - began, 2),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description="Try three fixes, and merge the one that passes.")
    parser.add_argument("folder", nargs="?", help="a new folder, in which the checkout is left")
    folder = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as scratch:
        checkout = pathlib.Path(folder or f"{scratch}/checkout")
        try:
            checkout.mkdir()
        except OSError as error:
            parser.error(f"cannot make {checkout}: {error.strerror}; name a new folder")
        make_checkout(checkout)
        print(json.dumps(asyncio.run(repair(checkout)), indent=2))


if __name__ == "__main__":
    main()
