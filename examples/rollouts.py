#!/usr/bin/env python3
"""Prepares one session, fans it out into 200 rollouts, and reports the best.

Each rollout is a fork. It starts with all that the parent has in memory and in its workspace, draws
its own random numbers, and can disturb no other's variables or files. This uses the package that
docs/client.md describes.
"""
import asyncio
import json
import time
from typing import Any

import cellar

ROLLOUTS = 200

# Stands for whatever is slow to set up. It need not be picklable.
PREPARE = """
import json, pathlib, random
rewards = [random.gauss(0, 1) for _ in range(200_000)]
log = pathlib.Path("log.txt")
log.write_text("prepared\\n")
"""

ROLLOUT = """
position, score = 0, 0.0
for _ in range(100):
    position = (position + random.randint(1, 1000)) % len(rewards)
    score += rewards[position]
log.write_text(log.read_text() + f"scored {score:.2f}\\n")
print(json.dumps({"score": score, "log": log.read_text()}))
"""


async def roll_out(parent: cellar.AsyncSession) -> Any:
    async with await parent.fork(reseed=True) as fork:
        return json.loads((await fork.run(ROLLOUT)).check().stdout)


async def explore() -> dict[str, object]:
    async with cellar.AsyncSession() as parent:
        (await parent.run(PREPARE)).check()

        began = time.monotonic()
        outcomes = await asyncio.gather(*(roll_out(parent) for _ in range(ROLLOUTS)))
        return {
            "rollouts": len(outcomes),
            "seconds": round(time.monotonic() - began, 2),
            "different_walks": len({outcome["score"] for outcome in outcomes}),
            "best_log": max(outcomes, key=lambda outcome: float(outcome["score"]))["log"],
            "parent_log": (await parent.read_file("log.txt")).decode(),
        }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(explore()), indent=2))
