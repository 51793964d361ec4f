"""Every request about runs and copies, in every order that chance finds, with clients that leave.

The harness holds each request to exactly one response, and the sanitizers do the rest.
"""
import os
import random
import time

import pytest

import common
import processes
from copying import SEGFAULT, await_copies
from harness import ok, wait_until

NAMES = ["a", "b", "c"]
CELLS = ["x = 1", "open('file', 'a').write('x')", "print('x' * 70_000)", SEGFAULT,
         "import time; time.sleep(0.02)", "import os; os.system('sleep 9 &')", common.ENDLESS]


def any_request(dice, snapshots):
    name, run = dice.choice(NAMES), f"run-{dice.randrange(30)}"
    taken = dice.choice(snapshots[name][-3:])
    cell = {"code": dice.choice(CELLS), "timeout": 0.05, "stream": dice.random() < 0.5}
    forking = {"name": dice.choice([None, *NAMES]), "files": dice.random() < 0.7}
    kind, fields = dice.choice([
        *[("open", {"protect": True}), ("execute", cell), ("snapshot", {})] * 3,
        ("execute", {**cell, "background": True}), ("execute", {**cell, "run": run}),
        ("execute", {**cell, "background": True, "run": run}),
        ("attach", {"run": run, "wait": dice.choice([None, 0, 0.01])}), ("cancel", {"run": run}),
        ("restore", {"snapshot": taken}), ("drop", {"snapshot": taken}), ("undo", {}),
        ("fork", forking), ("fork", {**forking, "snapshot": taken}), ("runs", {}), ("inspect", {}),
        ("interrupt", {}), (dice.choice(["restart", "close"]), {})])
    return kind, {"session": name, **fields}


@pytest.mark.parametrize("mode", ["auto", "off"])
def test_every_request_is_answered_and_nothing_is_left(lab, mode):
    seed = int(os.environ.get("CELLAR_TEST_SEED", random.randrange(10**9)))
    print(f"CELLAR_TEST_SEED={seed}")
    dice = random.Random(seed)
    supervisor = lab.serve("--sandbox", mode, config="[limits]\ngrace = 0.2")
    snapshots = {name: ["none"] for name in NAMES}
    for _ in range(40):
        stayer, leaver = supervisor.connect(), supervisor.connect()
        sent = {}
        for _ in range(dice.randrange(20)):
            kind, fields = any_request(dice, snapshots)
            if dice.random() < 0.3:
                leaver.send(kind, **fields)
            else:
                sent[stayer.send(kind, **fields)] = fields["session"]
            time.sleep(dice.choice([0, 0, 0.001, 0.004]))  # Only to vary what meets what.
        leaver.close()
        for request_id, name in sent.items():
            if taken := stayer.response(request_id).get("snapshot"):
                snapshots[name].append(taken)
        stayer.close()

    client = supervisor.connect()

    def close_all():
        return not [ok(client.ask("close", session=name)) for name in client.sessions()]

    wait_until(lambda: common.ask_admin(supervisor, "status")["connections"] == 2, "the rest leave")
    wait_until(close_all, "no session is left")
    await_copies(supervisor, 0)
    wait_until(lambda: not any("file" in files for _, _, files in os.walk(lab.home)), "files go")
    assert ["sleep", "9"] not in map(processes.arguments, supervisor.descendants())
