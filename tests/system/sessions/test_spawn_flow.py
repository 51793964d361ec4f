"""A process's input and output when one side is slow, and its changes to tracked files."""
from harness import fails, ok, wait_until
from spawning import Spawned, output_of
from tracking import changed, tracked

MEGABYTES = 40  # more than a run keeps for replay
FLOOD = f"read; head -c {MEGABYTES}M /dev/zero | tr '\\0' x"


def written_so_far(process):
    glance = ok(process.ask("attach", wait=0, **{"from": 2**52}))
    return len(glance["stdout"]) + glance["omitted"]["stdout"]


def test_a_lossless_process_waits_for_its_slow_reader(supervisor):
    session = supervisor.open(session="a", max_output=1000)
    process = Spawned(session, FLOOD, stdin=True, lossless=True)
    reader = supervisor.connect()
    following = reader.send("attach", session="a", run=process.run)
    reader.sync()
    process.send("\n")
    wait_until(lambda: written_so_far(process) > 0, "the flood has begun")
    assert ok(process.ask("attach", wait=0.3, **{"from": 2**52}))["state"] == "running"
    assert written_so_far(process) < 4 * 2**20
    ok(reader.response(following))
    assert len(reader.streamed()) == MEGABYTES * 2**20


def test_a_reader_that_has_left_or_is_late_holds_nothing_up(supervisor):
    session = supervisor.open(session="a", max_output=1000)
    process = Spawned(session, FLOOD, stdin=True, lossless=True)
    reader = supervisor.connect()
    reader.send("attach", session="a", run=process.run)
    reader.sync()
    process.send("\n")
    wait_until(lambda: written_so_far(process) > 0, "the flood has begun")
    reader.close()
    ok(process.ask("attach", **{"from": 2**52}))
    ok(process.wait())
    assert session.client.frames[0]["seq"] > 0
    assert 31 * 2**20 < len(session.client.streamed()) < MEGABYTES * 2**20


def test_a_run_is_kept_while_it_has_left_others_running(session):
    parent, plain = Spawned(session, "sleep 600 &"), Spawned(session, "true")
    ok(parent.wait())
    ok(plain.wait())
    for batch in range(16):  # A session keeps 1,024.
        for number in range(64):
            session.client.send("spawn", session=session.name, argv=["true"],
                                run=f"{batch}-{number}")
        for number in range(64):
            ok(session.ask("attach", run=f"{batch}-{number}"))
    fails(plain.wait(), "unknown_run")
    ok(parent.ask("cancel"))


def test_a_send_waits_while_the_process_does_not_read(session):
    process = Spawned(session, "sleep 600", stdin=True)
    process.send("x" * 4 * 2**20)
    waiting = session.client.send("send", session=session.name, run=process.run, text="more")
    assert session.value("1") == "1"
    ok(process.ask("cancel"))
    fails(session.client.response(waiting), "aborted")


def test_a_send_to_a_closed_input_fails(session):
    process = Spawned(session, "exec <&-; echo closed; sleep 600", stdin=True)
    process.expect("closed")
    fails(process.ask("send", text="x"), "aborted", "closed its input")
    assert process.row()["stdin"] is False


def test_a_processs_changes_are_tracked_and_no_cells_undo_takes_them(lab, supervisor):
    session = tracked(supervisor, lab)
    ok(session.run("echo cell >a"))
    assert changed(ok(Spawned(session, "echo process >b").wait())) == {"b": "added"}
    assert changed(ok(session.ask("changes"))) == {"a": "added", "b": "added"}
    ok(session.ask("undo", files=True))
    assert output_of(session, "ls") == "b\n"


def test_changes_has_what_a_running_process_has_written(lab, supervisor):
    session = tracked(supervisor, lab)
    process = Spawned(session, "echo one >a; echo written; read; echo two >>a", stdin=True)
    process.expect("written")
    assert "+one\n" in ok(session.ask("changes", patch=True))["patch"]
    process.send("\n")
    assert changed(process.wait()) == {"a": "added"}
    assert "+one\n+two\n" in ok(session.ask("changes", patch=True))["patch"]
