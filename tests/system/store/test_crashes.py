"""Seeded disturbances: all that was acknowledged is there, and nothing is half there.

CELLAR_SOAK sets the number of kills, and CELLAR_SEED the first seed. See scripts/soak.
"""
import itertools
import os
import random
import signal
import time

import pytest

from checkpointing import chain, checkpoint, count_rows, database, files, put
from harness import Session, fails, ok, wait_until

KILLS = int(os.environ.get("CELLAR_SOAK", 20))
KILLS_PER_SEED = 5
FIRST_SEED = int(os.environ.get("CELLAR_SEED", 0))
SEEDS = range(FIRST_SEED, FIRST_SEED + -(-KILLS // KILLS_PER_SEED))
FILES = 20


def writing(version):
    return (f"for number in range({FILES}):\n"
            f"    with open(str(number), 'w') as file: file.write('{version}')\n"
            f"ran = [*globals().get('ran', []), {version}]")


def version_in(session):
    """Requires all the files, and all from one cell."""
    found = files(session)
    (version,) = set(found.values())
    assert len(found) == FILES
    return int(version)


def responses_until_the_end(client):
    responses = {}
    try:
        while frame := client.read():
            responses[frame["id"]] = frame
    except ConnectionResetError:
        pass
    return responses


class Ledger:
    """The work that is sent to the session "a", and what of it has been acknowledged."""

    def __init__(self, session):
        ok(session.run(writing(0)))
        self.checkpoints = {checkpoint(session): 0}
        self.cells = [0]
        self.versions = itertools.count(1)
        self.sent = []
        self.forks = {}

    def send_work(self, client):
        base = max(self.checkpoints, key=self.checkpoints.get)
        for version in itertools.islice(self.versions, 3):
            for kind, value, fields in (
                    ("execute", version, {"code": writing(version), "run": str(version)}),
                    ("checkpoint", version, {}),
                    ("fork", self.checkpoints[base], {"name": f"c{version}", "checkpoint": base}),
                    ("fork", version, {"name": f"m{version}"})):
                self.sent.append((client.send(kind, session="a", **fields), kind, value, fields))

    def note(self, responses):
        for request_id, kind, version, fields in self.sent:
            response = responses.get(request_id)
            if kind == "fork":
                self.forks[fields["name"]] = (version, bool(response and ok(response)))
            elif response and kind == "checkpoint":
                self.checkpoints[ok(response)["checkpoint"]] = version
            elif response and ok(response):
                self.cells.append(version)
        self.sent.clear()

    def check(self, session, durable):
        client = session.client
        assert session.opened["origin"] == ("live" if durable else "checkpoint")
        assert session.opened["guards"] == []
        assert version_in(session) >= max(self.checkpoints.values())
        assert [name for name in chain(client, "a") if name in self.checkpoints
                ] == list(self.checkpoints)
        if durable:
            ran = [int(word) for word in session.stdout("print(*ran)").split()]
            assert ran == sorted(set(ran)) and set(self.cells) <= set(ran)
        for name, (version, acknowledged) in self.forks.items():
            opened = client.ask("open", session=name, create=False)
            if opened["ok"]:
                assert version_in(Session(client, opened)) == version
            else:
                fails(opened, "no_session")
                assert not acknowledged or (name[0] == "m" and not durable)
                ok(session.ask("fork", name=name))
            ok(client.ask("close", session=name))
        self.forks.clear()


@pytest.mark.parametrize("seed", SEEDS)
def test_the_supervisor_is_killed(lab, seed):
    dice, durable, supervisor = random.Random(seed), bool(seed % 2), lab.serve()
    session = supervisor.open(session="a", durable=durable)
    ledger = Ledger(session)
    for _ in range(KILLS_PER_SEED):
        ledger.send_work(session.client)
        # After some of the answers, so that each step is hit on a machine of any speed.
        early = [session.client.read() for _ in range(dice.randrange(len(ledger.sent)))]
        time.sleep(dice.choice([0, 0.002, 0.01]) * dice.random())
        supervisor.stop(signal.SIGKILL)
        ledger.note({frame["id"]: frame for frame in early}
                    | responses_until_the_end(session.client))
        supervisor = lab.serve()
        session = supervisor.open(session="a")
        ledger.check(session, durable)
    for name, version in ledger.checkpoints.items():
        ok(session.ask("restore", checkpoint=name))
        assert version_in(session) == version
    ok(session.ask("close"))
    assert count_rows(lab.home, "blobs") == 0
    with database(lab.home) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def any_request(dice, durable, taken):
    source = dice.choice([{key: taken[key]} for key in ("snapshot", "checkpoint")])
    return dice.choice([
        ("open", {"durable": durable}), ("open", {"durable": durable}),
        ("open", {"durable": not durable, "takeover": True}),
        ("execute", {"code": writing(1)}), ("execute", {"code": "1", "protect": True}),
        ("execute", {"code": "import os; os._exit(1)"}),
        ("execute", {"code": "1", "background": True}),
        ("checkpoint", {}), ("checkpoint", {"parent": "none"}), ("checkpoints", {}),
        ("snapshot", {"files": True}), ("history", {}), ("restore", source), ("restore", source),
        ("fork", source), ("fork", {"name": "b", **source}), ("drop", source),
        ("interrupt", {}), ("restart", {}), ("close", {"keep": True}), ("close", {}),
    ])


@pytest.mark.parametrize("seed", SEEDS)
def test_requests_that_cross_are_all_answered(lab, supervisor, client, seed):
    dice, durable = random.Random(seed), bool(seed % 2)
    for is_last in [False] * 7 + [True]:
        session = supervisor.open(session="a", durable=durable)
        put(session, one="1")
        taken = ok(session.ask("snapshot", files=True))
        senders = {session.client: [], supervisor.connect(): []}
        for _ in range(dice.randrange(2, 16)):
            sender, (kind, fields) = dice.choice(list(senders)), any_request(dice, durable, taken)
            senders[sender].append(sender.send(kind, session=dice.choice("aaab"), **fields))
            time.sleep(dice.choice([0, 0, 0.003, 0.02]) * dice.random())
        if is_last:
            assert supervisor.stop() == 0
        elif dice.random() < 0.5:
            senders.popitem()[0].close()
        for sender, sent in senders.items():
            for request_id in sent:
                sender.response(request_id)
            sender.close()
        if is_last:
            client = lab.serve().connect()

        def is_empty():
            names = [row["session"] for row in ok(client.ask("sessions"))["sessions"]]
            for name in set(names) & set("ab"):
                ok(client.ask("close", session=name))
            return not names and count_rows(lab.home, "checkpoints") == 0

        wait_until(is_empty, "nothing is left")
