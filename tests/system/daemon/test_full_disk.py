"""A supervisor starts on a full disk, so that the session which filled the disk can be closed."""
import itertools
import json
import os
import signal

import pytest

import common
import harness
import processes
from checkpointing import checkpoint, files, put
from harness import Session, fails, ok, wait_until
from tool_calls import tool

shortages = pytest.mark.parametrize("shortage", ["blocks", "inodes"])


class Disk:
    """The lab's home, on a small tmpfs."""

    def __init__(self, lab, space):
        self.lab, self.space = lab, space
        self.home = space.outside(lab.home)
        self._names = itertools.count()

    def serve(self):
        supervisor = self.lab.serve(through=self.space.enter)
        supervisor.socket_path = self.home / "run/client/supervisor.sock"
        return supervisor

    def cellar(self, *words):
        return self.lab.run(*self.space.enter, harness.CELLAR, "--home", self.lab.home, *words)

    def stop(self, supervisor, how=signal.SIGTERM):
        supervisor.stop(how)
        wait_until(lambda: not list(self.home.glob("sessions/*")), "its janitor has finished")

    def fill(self, shortage, folder):
        """Also takes what a supervisor has freed as it stopped, as a cell that runs on would."""
        with pytest.raises(OSError, match="No space left"):
            while True:
                (folder / f"filler{next(self._names)}").write_bytes(
                    b"x" * 65536 if shortage == "blocks" else b"")

    def durable_workspace(self):
        [marker] = self.home.glob("durable/*/sessions/*/*/workspace/marker")
        return marker.parent


@pytest.fixture
def disk(lab):
    lab.home.mkdir()
    with common.mount_namespace(lab) as space:
        space.run("mount", "-t", "tmpfs", "-o", "size=4m,nr_inodes=200,mode=700", "none", lab.home)
        made = Disk(lab, space)
        yield made
        processes.stop_listener(made.home / "run/client/supervisor.sock", harness.PATIENCE)
        harness.stop_durable_supervisors(made.home / "run/held")


def list_dir(session):
    return tool(session, "list_dir", path=".")


@shortages
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
def test_it_starts_adopts_closes_and_recovers(disk, shortage, how):
    supervisor = disk.serve()
    filler, kept = supervisor.open(session="filler", durable=True), supervisor.open(session="kept")
    put(filler, marker="")
    put(kept, one="1")
    checkpoint(filler)
    ok(list_dir(filler))
    ok(kept.ask("close", keep=True))
    for _ in range(3):
        disk.stop(supervisor, how)
        disk.fill(shortage, disk.durable_workspace())
        supervisor = disk.serve()
        disk.fill(shortage, disk.durable_workspace())
    client = supervisor.connect()
    filler = Session(client, filler.opened)
    assert (list(client.sessions()), list(client.sessions(stopped=True))) == (["filler"], ["kept"])
    fails(tool(filler, "write_file", path="marker", content=""), "storage_failed", "audit log")
    if shortage == "inodes":
        fails(client.ask("open"), "storage_failed", "No space left")
    ok(filler.ask("close"))
    kept = client.open(session="kept")
    assert (files(kept), kept.opened["isolation"]) == ({"one": "1"}, filler.opened["isolation"])
    ok(list_dir(kept))
    checkpoint(kept)
    assert client.sessions(stopped=True) == {}
    assert disk.cellar("audit", "verify").returncode == 0


@shortages
def test_the_command_closes_the_session(disk, shortage):
    supervisor = disk.serve()
    filler = supervisor.open(session="filler", durable=True)
    put(filler, marker="")
    ok(list_dir(filler))
    disk.stop(supervisor)
    disk.fill(shortage, disk.durable_workspace())
    assert disk.cellar("audit", "verify").returncode == 0
    assert "warning  folders" in disk.cellar("doctor").stdout
    assert [row["session"] for row in json.loads(disk.cellar("ls", "--json").stdout)["sessions"]
            ] == ["filler"]
    assert disk.cellar("close", "filler").returncode == 0
    assert disk.cellar("exec", "-s", "a", "1").stdout == "1\n"


def audited(disk):
    """Leaves a stopped supervisor's log, and gives its file."""
    supervisor = disk.serve()
    ok(list_dir(supervisor.open()))
    disk.stop(supervisor)
    [day] = disk.home.glob("audit/*.jsonl")
    return day


@shortages
def test_a_broken_chain_still_stops_the_start(disk, shortage):
    day = audited(disk)
    day.write_text(day.read_text().splitlines(keepends=True)[0])
    (disk.home / "supervisor.log").touch()
    disk.fill(shortage, disk.home)
    done = disk.cellar("exec", "-s", "a", "1")
    assert done.returncode == 1 and "#audit-chain-broken" in done.stderr


@shortages
def test_a_torn_line_waits_for_room(disk, shortage):
    day = audited(disk)
    with open(day, "a") as log:
        log.write('{"torn')
    disk.fill(shortage, disk.home)
    supervisor = disk.serve()
    assert "will be set aside" in supervisor.log()
    for filler in disk.home.glob("filler*"):
        filler.unlink()
    ok(list_dir(supervisor.open()))
    assert day.with_suffix(".torn").read_text() == '{"torn\n'
    assert '"event":"recovered"' in day.read_text()


@shortages
def test_what_a_killed_writer_left_in_the_stores_log_is_read(disk, lab, shortage):
    supervisor = disk.serve()
    ok(supervisor.open(session="old").ask("close", keep=True))
    disk.stop(supervisor)
    lab.run(*disk.space.enter, "python3", "-c",
            "import os, sqlite3, sys\nstore = sqlite3.connect(sys.argv[1])\n"
            "store.execute(\"UPDATE sessions SET name = 'new'\")\nstore.commit()\nos._exit(0)",
            lab.home / "store/store.db", check=True)
    for spare in [*disk.home.glob("store/reserve*"), disk.home / "store/store.db-shm"]:
        spare.unlink()
    disk.fill(shortage, disk.home)
    assert list(disk.serve().connect().sessions(stopped=True)) == ["new"]


@shortages
def test_a_store_that_never_found_room_is_empty(disk, shortage):
    disk.stop(disk.serve())
    os.mkdir(disk.home / "store")
    (disk.home / "store/store.db").touch()
    disk.fill(shortage, disk.home)
    assert disk.serve().connect().sessions(stopped=True) == {}
