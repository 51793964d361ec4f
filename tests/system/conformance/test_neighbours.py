"""One client's flood of output, or huge cell, does not delay another client."""
import fcntl
import select
import termios
import time

import pytest

from common import awaiting
from copying import background, fork
from harness import Session, encode, fails, ok, wait_until

# Notes each display in the file `progress`.
FLOOD = """
with open('progress', 'wb', 0) as progress:
    while True:
        display({'text/plain': 'x' * 500_000}, raw=True)
        progress.write(b'.')"""

# Only a request that is stuck takes this long.
STUCK_SECONDS = 10


def flood_without_reading(lab, session, code=FLOOD):
    """Gives the cell's id, once every buffer between the cell and its client is full."""
    progress = lab.write("progress", "")

    def has_stopped():
        before = progress.stat().st_size
        time.sleep(1)
        return progress.stat().st_size == before > 0

    cell = session.start(code)
    wait_until(has_stopped, "the cell waits for its client")
    return cell


@pytest.fixture
def neighbour(supervisor, session):
    """The same session, on another connection."""
    client = supervisor.connect()
    client.socket.settimeout(STUCK_SECONDS)
    return Session(client, session.opened)


@pytest.mark.parametrize("ending, code", [
    ("interrupt", "interrupted"), ("restart", "aborted"), ("close", "aborted")])
def test_a_client_that_stops_reading_does_not_block_an_ending(
        lab, session, neighbour, ending, code):
    cell = flood_without_reading(lab, session)
    ok(neighbour.ask(ending))
    if ending != "close":
        assert neighbour.value("6 * 7") == "42"
    fails(session.finish(cell), code)
    numbers = [frame["seq"] for frame in session.client.frames]
    assert numbers == list(range(len(numbers))) and numbers


def test_tool_calls_do_not_undo_a_slow_readers_pause(lab, session, neighbour):
    cell = flood_without_reading(lab, session, FLOOD + "\n        host.tool('list_dir', path='.')")
    ok(neighbour.ask("interrupt"))
    fails(session.finish(cell), "interrupted")


def test_unread_pages_of_history_do_not_block_an_interrupt(session, neighbour):
    ok(session.run("#" + "x" * 900_000))
    client = session.client
    pages = [client.request("history", session=session.name) for _ in range(200)]
    client.write(b"".join(map(encode, pages)))
    wait_until(lambda: is_all_read(client), "the requests have arrived")
    for _ in range(20):  # Time enough for all the pages to be sent, if nothing holds them back.
        ok(neighbour.ask("history"))
    ok(neighbour.ask("interrupt"))
    assert all(len(ok(client.response(page["id"]))["cells"]) == 1 for page in pages)


def test_a_client_that_stops_reading_does_not_block_other_streams(lab, session, neighbour):
    """A background run and an unnamed fork both use their session's link."""
    code = awaiting("go") + "print('x' * 899_999)"
    child, run = fork(neighbour), background(neighbour, code)
    flood_without_reading(lab, session)
    lab.write("go", "")
    ok(neighbour.ask("attach", run=run))
    assert len(neighbour.client.streamed()) == 900_000
    ok(child.run(code, stream=True))
    assert len(neighbour.client.streamed()) == 900_000


def is_all_read(client):
    """Whether the supervisor has taken all that the client has sent."""
    return not any(fcntl.ioctl(client.socket, termios.TIOCOUTQ, bytes(4)))


def test_hello_is_answered_while_a_huge_shell_cell_is_checked(supervisor, client):
    """The guard must read the whole cell to refuse it, so the refusal marks the check's end."""
    session, other = client.open(kernel="bash"), supervisor.connect()
    ok(session.run(":"))
    cell = session.start(": a b c d e f g\n" * 1_000_000 + "if false; then rm -rf /; fi")
    wait_until(lambda: is_all_read(client), "the cell has arrived")
    ok(other.ask("hello"))
    is_refused_already = select.select([client.socket], [], [], 0)[0]
    fails(session.finish(cell), "blocked_command")
    assert not is_refused_already


def test_an_interrupt_does_not_overtake_a_restart_behind_a_huge_shell_cell(client):
    session = client.open(kernel="bash")
    first = session.start("sleep 1000")
    requests = [client.request(kind, session=session.name, **fields) for kind, fields in [
        ("execute", {"code": ": a b c\n" * 100_000}), ("restart", {}),
        ("execute", {"code": "sleep 1000"}), ("interrupt", {})]]
    client.write(b"".join(map(encode, requests)))
    fails(session.finish(first), "aborted")
    fails(client.response(requests[2]["id"]), "interrupted")
