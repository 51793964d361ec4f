#!/usr/bin/env python3
"""Prepares one session, and fans it out into isolated rollouts: rollouts.py [COUNT]

Each rollout is an isolated fork. It starts with all that the parent has in memory and in its
workspace, and has its own files, ports and processes. So all of them serve on port 8000 at once,
and each runs pytest against its own server. This needs pytest, and the package that docs/client.md
describes.
"""
import argparse
import asyncio
import json
import os
import time

import cellar

PORT = 8000

TESTS = f"""
import os, pathlib, urllib.request

def test_the_server_is_this_rollouts_own():
    with urllib.request.urlopen("http://127.0.0.1:{PORT}/name.txt") as page:
        assert page.read().decode() == os.environ["ROLLOUT"]

def test_no_other_rollout_has_written_here():
    assert pathlib.Path("log.txt").read_text().split() == ["prepared", os.environ["ROLLOUT"]]
"""

# Stands for whatever is slow to set up. It need not be picklable.
PREPARE = """
import http.server, os, pathlib, threading, urllib.request
import pytest

os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
pathlib.Path("log.txt").write_text("prepared\\n")

def serve(name, port):
    os.environ["ROLLOUT"] = name
    pathlib.Path("name.txt").write_text(name)
    with open("log.txt", "a") as log:
        print(name, file=log)
    server = http.server.HTTPServer(("127.0.0.1", port), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()

assert pytest.main(["--collect-only"]) == 0
"""

ASK = f"print(urllib.request.urlopen('http://127.0.0.1:{PORT}/name.txt').read().decode())"
TEST = "raise SystemExit(int(pytest.main(['-q'])))"


async def start(parent: cellar.AsyncSession, name: str) -> cellar.AsyncSession:
    fork = await parent.fork(isolate=True, reseed=True)
    (await fork.run(f"serve({name!r}, {PORT})")).check()
    return fork


async def judge(fork: cellar.AsyncSession, turns: asyncio.Semaphore) -> bool:
    async with turns, fork:
        return (await fork.run(TEST)).ok


async def explore(count: int) -> dict[str, object]:
    names = [f"rollout-{number}" for number in range(count)]
    async with cellar.AsyncSession() as parent:
        await parent.write_file("test_server.py", TESTS)
        (await parent.run(PREPARE)).check()

        began = time.monotonic()
        forks = await asyncio.gather(*(start(parent, name) for name in names))
        serving = time.monotonic()
        answers = [(await fork.run(ASK)).check().stdout.strip() for fork in forks]
        # More test runs at once would only take more memory.
        turns = asyncio.Semaphore(2 * len(os.sched_getaffinity(0)))
        passed = await asyncio.gather(*(judge(fork, turns) for fork in forks))
        return {
            "rollouts": count,
            "answered_by_own_server": sum(map(str.__eq__, answers, names)),
            "passed": sum(passed),
            "seconds_until_all_serve": round(serving - began, 2),
            "seconds": round(time.monotonic() - began, 2),
            "parent_log": (await parent.read_file("log.txt")).decode(),
        }


def main() -> int:
    parser = argparse.ArgumentParser(description="Run isolated rollouts from one session.")
    parser.add_argument("count", nargs="?", type=int, default=200, help="how many (200)")
    count = parser.parse_args().count
    if count < 1:
        parser.error("the count must be 1 or more")
    summary = asyncio.run(explore(count))
    print(json.dumps(summary, indent=2))
    return 0 if summary["passed"] == summary["answered_by_own_server"] == count else 1


if __name__ == "__main__":
    raise SystemExit(main())
