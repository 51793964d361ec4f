"""Kept output and histories take bounded memory, however many sessions there are."""
import os
import pathlib
import socket
import subprocess
import sys

import pytest

import common
import processes
from checkpointing import checkpoint, local_and_durable
from harness import PATIENCE, SUPERVISOR, Session, decode, encode, fails, ok, wait_until
from tool_calls import tool


def show(session, mark, count):
    """Sends a cell that displays so many megabytes, each different, and prints half of one."""
    return session.start(f"for n in range({count}):\n"
                         f"    display({{'text/plain': f'{mark}{{n:03}}|' * 200_000}}, raw=True)\n"
                         f"print('{mark}' * 500_000)\n'{mark}' * 5000")


def has_all(session, response, mark, count):
    shown = [frame["data"]["text/plain"] for frame in session.client.frames]
    return (shown == [f"{mark}{n:03}|" * 200_000 for n in range(count)]
            and ok(response)["stdout"] == mark * 500_000 + "\n"
            and response["result"] == repr(mark * 5000))


def run_shown(session, mark, count):
    response = session.finish(show(session, mark, count))
    assert has_all(session, response, mark, count)
    return response["run"]


def spill_files(pid):
    found = []
    for link in pathlib.Path(f"/proc/{pid}/fd").iterdir():
        try:
            path = os.readlink(link)
            if int(link.name) > 2 and path.endswith("(deleted)") and "memfd:" not in path:
                found.append(path)
        except FileNotFoundError:
            pass
    return found


@local_and_durable
def test_output_that_has_left_memory_can_be_attached_to_and_saved(lab, supervisor, durable):
    first = supervisor.open(session="a", durable=durable, workspace=str(lab.workspace))
    run = run_shown(first, "a", 3)
    other = supervisor.open(session="b", durable=durable)
    run_shown(other, "b", 25), run_shown(other, "c", 25), run_shown(other, "d", 25)
    path = ok(tool(first, "save_output", run=run))["result"]["path"]
    assert (lab.workspace / path).read_text() == f"{'a' * 500_000}\n{'a' * 5000!r}\n"
    assert has_all(first, first.ask("attach", run=run), "a", 3)
    ok(first.ask("attach", run=run, **{"from": 2}))
    assert [frame["seq"] for frame in first.client.frames] == [2]


@pytest.mark.measures_memory
def test_sessions_share_one_bound_and_the_file_goes_with_them(lab, supervisor):
    sessions = {mark: supervisor.open(session=mark) for mark in "abcdefgh"}
    runs = {mark: run_shown(session, mark, 25) for mark, session in sessions.items()}
    [path] = spill_files(supervisor.pid)
    assert path.startswith(str(lab.home))
    for mark, session in sessions.items():
        assert has_all(session, session.ask("attach", run=runs[mark]), mark, 25)
        ok(session.ask("close"))
    assert supervisor.peak_mib() < 120
    wait_until(lambda: not spill_files(supervisor.pid), "the file is closed")


@pytest.mark.parametrize("names_tmpdir", [False, True])
def test_a_private_home_avoids_tmp_unless_told(lab, names_tmpdir):
    lab.env.pop("TMPDIR", None)
    if names_tmpdir:
        lab.env["TMPDIR"] = str(lab.root)
    process = lab.spawn(SUPERVISOR, "--stdio", "--python", sys.executable,
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    code = "for _ in range(25): display({'text/plain': 'x' * 1_000_000}, raw=True)"
    process.stdin.write(encode({"type": "open", "id": 0, "session": "a"}))
    for number in 1, 2, 3:
        process.stdin.write(encode({"type": "execute", "id": number, "session": "a", "code": code}))
    process.stdin.flush()
    for _ in range(1 + 3 * 26):
        last = decode(process.stdout.readline())
    assert ok(last)["id"] == 3
    [path] = spill_files(process.pid)
    assert path.startswith(str(lab.root) if names_tmpdir else os.path.realpath("/var/tmp"))
    process.stdin.close()
    assert process.wait(PATIENCE) == 0


def test_modest_output_touches_no_file(supervisor):
    session = supervisor.open(session="a")
    for _ in range(200):
        ok(session.run("print('x' * 10_000)", stream=True))
    assert spill_files(supervisor.pid) == []


def test_a_full_disk_costs_old_output_and_no_waiting_clients(lab):
    lab.home.mkdir()
    with common.mount_namespace(lab) as space:
        space.run("mount", "-t", "tmpfs", "-o", "size=16m,mode=700", "none", lab.home)
        supervisor = lab.serve(through=space.enter)
        supervisor.socket_path = space.outside(lab.home) / "run/client/supervisor.sock"
        old, stalled, busy = (supervisor.open(session=name) for name in ("old", "stalled", "busy"))
        lost = run_shown(old, "a", 2)
        awaited = run_shown(stalled, "b", 20)
        attached = stalled.client.send("attach", session="stalled", run=awaited)
        stalled.client.socket.recv(1, socket.MSG_PEEK)
        newest = [run_shown(busy, mark, 25) for mark in "cdef"][-1]

        assert "No space left on device; see docs/runbook.md#output-dropped" in supervisor.log()
        fails(old.ask("attach", run=lost), "limit", "runbook.md#output-dropped")
        fails(old.ask("attach", run=lost, **{"from": 2}), "limit", "exit code 0")
        fails(tool(old, "save_output", run=lost), "unknown_run", "no longer keeps")
        assert has_all(stalled, stalled.finish(attached), "b", 20)
        assert has_all(busy, busy.ask("attach", run=newest), "f", 25)
        checkpoint(busy.client.open(session="small"))


def cells(session):
    page = {"next": 0}
    while page["next"] is not None:
        page = ok(session.ask("history", **{"from": page["next"]}))
        yield from page["cells"]


def fill_history(session, count):
    for n in range(count):
        ok(session.run(f"display({{'text/html': 'y' * 400_000}}, raw=True)  # {n}"))


@pytest.mark.measures_memory
def test_forks_share_the_history_and_add_to_it_separately(supervisor):
    parent = supervisor.open(session="a")
    fill_history(parent, 15)
    before = processes.status_kib(supervisor.pid, "VmRSS")
    forks = [Session(parent.client, ok(parent.ask("fork"))) for _ in range(10)]
    for n, fork in enumerate(forks):
        ok(fork.run(str(n)))
    assert processes.status_kib(supervisor.pid, "VmRSS") - before < 6 * 1024
    inherited = list(cells(parent))
    ok(parent.ask("close"))
    assert list(cells(forks[3])) == [*inherited, {"code": "3", "result": "3"}]


@local_and_durable
def test_a_full_history_sheds_its_oldest_outputs_and_is_stored_so(supervisor, durable):
    session = supervisor.open(session="a", durable=durable)
    fails(session.run("print('x' * 1000); 1 / 0", run="first"), "exception")
    fill_history(session, 25)
    first, *rest = kept = list(cells(session))
    assert set(first) == {"run", "code", "outputs_error", "error"}
    assert first["outputs_error"]["code"] == "limit"
    assert first["error"]["name"] == "ZeroDivisionError"
    assert ["displays" in cell for cell in rest] == [False] * 5 + [True] * 20
    ok(session.ask("close", keep=True))
    resumed = supervisor.open(session="a", durable=durable)
    assert list(cells(resumed)) == kept
    fails(resumed.ask("execute", code="1", run="first"), "unknown_run")
