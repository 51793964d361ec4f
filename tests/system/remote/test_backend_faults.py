"""The supervisor against helpers and remote supervisors that fail, stall or lie."""
import os
import signal
import sys

import pytest

import common
import processes
from checkpointing import await_stopped
from harness import BUILD, ROOT, encode, fails, ok, wait_until
from mock_backend import configure, unblock_helper, noted, serve


def is_responsive(session):
    return ok(session.ask("execute", code="respond(result='1')"))["result"] == "1"


@pytest.mark.parametrize("status, code", [(1, "backend_failed"), (3, "unsupported"),
                                          (4, "backend_failed")])
def test_a_failed_create_is_explained_and_destroyed(lab, status, code):
    client = serve(lab, on_create=status).connect()
    fails(client.ask("open", kernel="far", session="s"), code, "the engine said no")
    wait_until(lambda: noted(lab, "destroy"), "what it may have made is destroyed")
    assert not client.sessions()


def test_a_failed_connect_is_explained(lab):
    client = serve(lab, on_connect=1).connect()
    fails(client.ask("open", kernel="far"), "backend_failed", "the engine said no")
    wait_until(lambda: noted(lab, "destroy"), "the sandbox is destroyed")


@pytest.mark.parametrize("operation", ["create", "connect", "sync", "snapshot"])
def test_close_ends_a_helper_that_hangs(lab, operation):
    supervisor = serve(lab, sync=lab.write("file", ""), **{f"on_{operation}": "hang"})
    client = supervisor.connect()
    stuck = client.send("open", kernel="far", session="s")
    if operation == "sync":
        stuck = client.send("execute", session="s", code="respond()")
    elif operation == "snapshot":
        ok(client.response(stuck))
        stuck = client.send("close", session="s", keep=True)
    [(_, pid)] = wait_until(lambda: noted(lab, operation), "the helper runs")
    ok(supervisor.open().run("1"))
    ok(client.ask("close", session="s"))
    fails(client.response(stuck), "aborted")
    common.await_gone([pid])
    wait_until(lambda: noted(lab, "destroy"), "the sandbox is destroyed")


def test_a_failed_snapshot_loses_nothing(lab):
    session = serve(lab, on_snapshot=1).open(kernel="far", session="s")
    fails(session.ask("close", keep=True), "backend_failed", "the engine said no")
    assert is_responsive(session)
    assert not noted(lab, "destroy")


def test_a_snapshot_without_an_id_is_a_failure(lab):
    session = serve(lab, id='" "').open(kernel="far", session="s")
    fails(session.ask("close", keep=True), "backend_failed", "no id")
    assert is_responsive(session)


def test_a_snapshot_that_ends_after_its_session_is_dropped(lab):
    client = serve(lab, on_snapshot="wait").connect()
    client.open(kernel="far", session="s")
    keeping = client.send("close", session="s", keep=True)
    wait_until(lambda: noted(lab, "snapshot"), "the helper runs")
    closing = client.send("close", session="s")
    fails(client.response(keeping), "aborted")
    unblock_helper(lab)
    ok(client.response(closing))
    assert client.open(kernel="far", session="s").opened["origin"] == "new"
    wait_until(lambda: noted(lab, "drop"), "the snapshot is dropped")


def test_an_unnamed_session_is_kept_though_its_client_does_not_wait(lab):
    supervisor = serve(lab, on_snapshot="wait")
    session, observer = supervisor.open(kernel="far"), supervisor.connect()
    session.client.send("close", session=session.name, keep=True)
    wait_until(lambda: noted(lab, "snapshot"), "the helper runs")
    common.disconnect(supervisor, session.client)
    unblock_helper(lab)
    await_stopped(observer, session.name)
    assert observer.open(session=session.name).opened["origin"] == "checkpoint"


def test_a_sandbox_is_destroyed_though_its_cleanup_process_was_killed(lab):
    supervisor = serve(lab)
    session = supervisor.open(kernel="far")

    def cleanup_pids():
        return [pid for pid in supervisor.descendants()
                if "cellar-cleanup" in processes.arguments(pid)]

    [pid] = cleanup_pids()
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: cleanup_pids() not in ([], [pid]), "it is replaced")
    ok(session.ask("close"))
    assert len(noted(lab, "destroy")) == 1


def test_a_destroy_that_is_killed_is_run_again(lab):
    supervisor = serve(lab, on_destroy="hang")
    session = supervisor.open(kernel="far")
    closing = session.client.send("close", session=session.name)
    for count in range(1, 6):
        wait_until(lambda: len(noted(lab, "destroy")) == count, "it is run")
        os.kill(noted(lab, "destroy")[-1][1], signal.SIGKILL)
    ok(session.client.response(closing))


def test_the_next_supervisor_retries_a_failed_destroy(lab):
    supervisor = serve(lab, on_destroy="outage")
    ok(supervisor.open(kernel="far").ask("close"))
    wait_until(lambda: "may be left behind" in supervisor.log(), "it gives up")
    assert supervisor.stop() == 0 and len(noted(lab, "destroy")) == 5
    unblock_helper(lab)
    serve(lab, on_destroy="outage")
    wait_until(lambda: len(noted(lab, "destroy")) == 6, "it is destroyed again")
    assert len({instance for instance, _ in noted(lab, "destroy")}) == 1


def undeleted(home):
    return [note.name for note in home.glob("undeleted/*") if note.read_text()]


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_failed_destroy_is_retried_with_no_supervisor(lab, is_killed):
    supervisor = serve(lab, on_destroy="outage")
    supervisor.open(kernel="far")
    supervisor.stop(signal.SIGKILL if is_killed else signal.SIGTERM)
    [(instance, _)] = noted(lab, "create")
    assert wait_until(lambda: undeleted(lab.home), "it is noted") == [instance]

    attempts = len(noted(lab, "destroy"))
    (lab.root / "wake").touch()
    wait_until(lambda: len(noted(lab, "destroy")) > attempts, "it is tried again")
    common.await_gone([noted(lab, "destroy")[-1][1]])
    unblock_helper(lab)
    (lab.root / "wake").touch()
    wait_until(lambda: not list(lab.home.glob("undeleted/*")), "it is destroyed")
    assert [name for name, _ in noted(lab, "destroy")[attempts:]] == [instance] * 2


def test_a_destroy_that_fails_as_the_supervisor_exits_is_noted_and_retried(lab):
    supervisor = serve(lab, on_destroy="hang")
    session = supervisor.open(kernel="far")
    session.client.send("close", session=session.name)
    [(instance, pid)] = wait_until(lambda: noted(lab, "destroy"), "it is run")
    # As in its last moments, the supervisor is still the clean-up's parent, but does nothing.
    os.kill(supervisor.pid, signal.SIGSTOP)
    try:
        os.kill(pid, signal.SIGKILL)
        assert wait_until(lambda: undeleted(lab.home), "it is noted") == [instance]
    finally:
        supervisor.stop(signal.SIGKILL)
    (lab.root / "wake").touch()
    [(again, pid)] = wait_until(lambda: noted(lab, "destroy")[1:], "it is tried again")
    os.kill(pid, signal.SIGKILL)
    assert again == instance


def test_a_destroy_that_outlasts_the_supervisor_is_logged(lab):
    supervisor = serve(lab, on_destroy="wait")
    supervisor.open(kernel="far")
    assert supervisor.stop() == 0
    unblock_helper(lab)
    [(instance, pid)] = noted(lab, "destroy")
    assert f"{instance} is still being deleted" in supervisor.log()
    common.await_gone([pid])


@pytest.mark.parametrize("first_line", [None, "2"])
def test_a_note_is_left_to_the_section_and_version_that_wrote_it(lab, first_line):
    first = serve(lab, on_destroy="outage")
    first.open(kernel="far")
    first.stop(signal.SIGKILL)
    [instance] = wait_until(lambda: undeleted(lab.home), "it is noted")
    note = lab.home / "undeleted" / instance
    if first_line:
        note.write_text(first_line + "\n" + note.read_text().partition("\n")[2])
    unblock_helper(lab)

    # This meets the sandbox twice: in the store at its start, and among the notes at `open`.
    other = serve(lab, on_destroy="outage", **{} if first_line else {"account": "another"})
    [guard] = other.open(kernel="far").opened["guards"]
    assert f"{instance} may be left behind" in guard["message"]
    assert ("another version" if first_line else "[backend.mock]") in guard["message"]
    assert other.stop() == 0
    assert note.exists() and [name for name, _ in noted(lab, "destroy")].count(instance) == 1

    if not first_line:
        # Neither the order of the keys nor `sync` says where a sandbox is.
        config = configure(lab).replace("type = command", "on_destroy = outage\ntype = command")
        lab.serve(config=config + f"sync = {note.parent}")
        wait_until(lambda: not note.exists(), "it is destroyed")


def test_the_package_warns_of_what_another_configuration_left(lab):
    config = lab.root / "cellar.conf"
    lab.env |= {"PYTHONPATH": str(ROOT / "client/python"), "CELLAR_BIN": str(BUILD / "bin")}
    for orders in {"on_destroy": 1}, {}:
        config.write_text(configure(lab, **orders))
        done = lab.run(sys.executable, "-c", f"""if 1:
            import cellar
            with cellar.Supervisor.start(config={str(config)!r}) as supervisor:
                cellar.Session(kernel='far', supervisor=supervisor).close()""")
        assert done.returncode == 0, done.stderr
        instance, _ = noted(lab, "create")[0]
        assert f"{instance} may be left behind" in done.stderr
    assert undeleted(lab.root / "state/cellar") == [instance]


def test_close_says_that_destroy_failed(lab):
    serve(lab, on_destroy="outage").open(kernel="far", session="s")
    done = lab.cellar("--home", lab.home, "close", "s")
    unblock_helper(lab)
    assert done.returncode == 0
    assert "may be left behind" in done.stderr and "the engine said no" in done.stderr


@pytest.mark.parametrize("front", ["command", "package"])
def test_what_a_private_supervisor_cannot_destroy_is_reported_and_retried(lab, front):
    config = configure(lab, on_destroy="outage")
    (lab.root / "config/cellar").mkdir(parents=True)
    (lab.root / "config/cellar/cellar.conf").write_text(config)
    if front == "command":
        done = lab.cellar("exec", "-k", "far", "respond()")
    else:
        lab.env |= {"PYTHONPATH": str(ROOT / "client/python"), "CELLAR_BIN": str(BUILD / "bin")}
        done = lab.run(sys.executable, "-c", "import cellar; cellar.Session(kernel='far').close()")
    [(instance, _)] = noted(lab, "create")
    assert done.returncode == 0
    assert f"{instance} may be left behind" in done.stderr and "the engine said no" in done.stderr
    wait_until(lambda: undeleted(lab.root / "state/cellar"), "it is noted")

    attempts = len(noted(lab, "destroy"))
    later = lab.serve(config=config, home=lab.root / "state/cellar")
    [guard] = later.open(kernel="far").opened["guards"]
    assert guard["kind"] == "backend" and f"{instance} may be left behind" in guard["message"]
    assert wait_until(lambda: noted(lab, "destroy")[attempts:], "it is retried")[0][0] == instance
    unblock_helper(lab)
    (lab.root / "wake").touch()  # in case that supervisor has used up its attempts
    wait_until(lambda: not list(later.home.glob("undeleted/*")), "it is destroyed")
    assert later.open(kernel="far").opened["guards"] == []


def test_a_supervisor_killed_during_create_leaves_nothing(lab):
    supervisor = serve(lab, on_create="hang")
    supervisor.connect().send("open", kernel="far")
    [(instance, pid)] = wait_until(lambda: noted(lab, "create"), "the helper runs")
    supervisor.stop(signal.SIGKILL)
    common.await_gone([pid])
    assert wait_until(lambda: noted(lab, "destroy"), "it is destroyed")[0][0] == instance


@pytest.mark.parametrize("code, saying", [
    ("print('Welcome!', flush=True)", "not a frame"),
    ("print('[' * 5000, flush=True)", "not a frame"),
    ("send('stream', text='x' * 3_000_000)", "over the cap"),
    ("sys.exit('the node is on fire')", "the node is on fire"),
])
def test_a_remote_that_breaks_the_protocol_is_cut_off(lab, code, saying):
    session = serve(lab, "--max-output", "100").open(kernel="far")
    fails(session.run(code), "backend_failed", saying)
    assert is_responsive(session)


def test_a_remote_that_stalls_is_cut_off(lab):
    """The cases run side by side, since each takes the supervisor's whole patience."""
    client = serve(lab).connect()
    # An interrupt that finds a query under way is not meant for the cell behind it.
    name = client.open(kernel="far").name
    client.write(b"".join(map(encode, [
        client.request("inspect", session=name),
        {"type": "execute", "id": (spared := "spared"), "session": name,
         "code": "input(); respond(id=next_id()); wait(); respond()"},
        client.request("interrupt", session=name)])))
    stalls = ["hang()", "send('input_request', call=1, prompt='unasked'); hang()", """if 1:
        def report(): send('submission', call=1, message={'event': 'result'})
        report()
        while True: report(); input()"""]
    cells = [client.open(kernel="far").start(code, timeout=0.1) for code in stalls]
    interrupted = client.open(kernel="far")
    cells.append(interrupted.start("hang()", timeout=0))
    client.send("interrupt", session=interrupted.name)
    for cell in cells:
        fails(client.response(cell), "backend_failed", "did not answer in time")
        assert not client.frames
    common.await_gone([pid for _, pid in noted(lab, "connect")[1:]])
    unblock_helper(lab)
    ok(client.response(spared))


def test_a_remote_is_held_to_the_caps_and_its_own_session(lab):
    session = serve(lab, "--max-output", "100").open(kernel="far")
    assert session.opened["isolation"] == "backend"
    response = session.ask("execute", code="""if 1:
        send('pending_approval', approval=1, tool='web_download', target='harmless')
        send('response', id=next_id(), ok=True, error=None)
        respond(ok=False, session='other', stdout='x' * 9999, result='y' * 9999,
                error={'code': 'exception', 'message': 'm' * 99999, 'traceback': 't' * 9999})
        respond()""")
    assert (response["session"], session.client.frames) == (session.name, [])
    for text in (response["stdout"], response["result"], response["error"]["traceback"]):
        assert len(text) < 200 and "omitted" in text
    assert is_responsive(session)


def test_a_secret_that_cannot_be_named_to_the_helper_stops_the_open(lab):
    lab.write("two\nlines.env", "secret")
    opened = serve(lab).connect().ask("open", kernel="far", workspace=str(lab.workspace))
    fails(opened, "unsupported", "newline")
    assert not noted(lab, "create")


def test_a_remote_is_held_to_the_stream_cap_and_to_a_cells_fields(lab):
    session = serve(lab).open(kernel="far", max_output=100)
    ok(session.run("for _ in range(1000): send('stream', name='stdout', text='x' * 10)\n"
                   "send('stream', name='stdout', text='x' * 20_000, skipped=1)\n"
                   "respond()", stream=True))
    assert 100 <= len(session.client.streamed()) < 400


def test_a_remote_that_asks_and_never_listens_is_cut_off(lab):
    session = serve(lab).open(kernel="far")
    flood = "while True: send('input_request', call=1, prompt='unasked')"
    fails(session.run(flood, timeout=0), "backend_failed", "does not read")


def test_an_uninvited_question_gets_end_of_file(lab):
    session = serve(lab).open(kernel="far")
    ask = "send('input_request', call=7, prompt='unasked'); respond(result=input())"
    ok(session.run(f"handlers['inspect'] = {ask!r}; respond()"))
    for request in ({"kind": "execute", "code": ask}, {"kind": "inspect"}):
        response = ok(session.ask(request.pop("kind"), **request))
        assert response["result"] == '{"type":"input_response","call":7}'
        assert not session.client.frames


def test_a_refusal_takes_its_turn(lab):
    supervisor = serve(lab)
    session = supervisor.open(kernel="far")
    client = session.client
    sent = [session.start("wait(); respond()"), client.send("checkpoint", session=session.name)]
    supervisor.connect().sessions()
    unblock_helper(lab)
    ok(cell := client.read())
    fails(refusal := client.read(), "unsupported")
    assert [cell["id"], refusal["id"]] == sent


def test_an_interrupt_does_not_wait_for_the_next_cells_sync(lab):
    supervisor = serve(lab, sync=lab.write("file", ""), on_sync="wait")
    session = supervisor.open(kernel="far")
    unblock_helper(lab)
    first = session.start("send('stream', name='stdout', text='x'); respond(result=input())")
    session.client.frame(first)
    (lab.root / "go").unlink()
    lab.write("file", "changed")
    second = session.start("respond()")
    wait_until(lambda: len(noted(lab, "sync")) == 2, "the second sync runs")
    session.client.send("interrupt", session=session.name)
    assert "interrupt" in ok(session.finish(first))["result"]
    unblock_helper(lab)
    ok(session.finish(second))


def test_a_session_expires_after_its_link_is_made_again(lab):
    client = serve(lab).connect()
    session = client.open(kernel="far", session="s", idle_timeout=2)
    fails(session.run("open(folder + '/late', 'w'); sys.exit()"), "backend_failed")
    ok(session.ask("runs"))
    await_stopped(client, "s")


def test_a_remote_that_has_no_immediate_tools(lab):
    session = serve(lab).open(kernel="far", session="a")
    handler = ("respond(ok=False, error=dict(code='bad_request', message='no field immediate')) "
               "if 'immediate' in request else respond()")
    ok(session.run(f"handlers['tool'] = {handler!r}; respond()"))
    fails(session.ask("tool", tool="list_dir", immediate=True), "unsupported", "older version")
    ok(session.ask("tool", tool="list_dir", immediate=False))


def test_a_request_that_comes_as_it_expires_keeps_it(lab):
    client = serve(lab).connect()
    session = client.open(kernel="far", session="s", idle_timeout=2)
    slow = "open(folder + '/asked', 'w'); wait(); handlers.clear(); respond(runs=[])"
    ok(session.run(f"handlers['runs'] = {slow!r}; respond()"))
    wait_until((lab.root / "asked").exists, "the remote is asked for its runs")
    touching = client.send("history", session="s")
    client.sessions()
    unblock_helper(lab)
    ok(client.response(touching))
    assert is_responsive(session)


def test_only_an_interrupt_that_kills_gives_a_remote_a_deadline(lab):
    client = serve(lab).connect()
    left, cut = client.open(kernel="far"), client.open(kernel="far")
    slow = left.start("input(); respond(id=next_id()); wait(); respond()", timeout=0)
    ok(left.ask("interrupt", kill=False))
    fails(client.open().run(common.ENDLESS, timeout=1), "timeout")  # Outlasts any deadline.
    stalled = cut.start("hang()", timeout=0)
    client.send("interrupt", session=cut.name)
    fails(client.response(stalled), "backend_failed", "did not answer in time")
    unblock_helper(lab)
    ok(client.response(slow))


@pytest.mark.parametrize("kind, field, value, usual", [
    ("interrupt", "kill", False, {"kill": True}), ("undo", "steps", 2, {}),
    ("open", "undo_steps", 2, {})])
def test_a_remote_that_does_not_know_a_field(lab, kind, field, value, usual):
    session = serve(lab).open(kernel="far", session="a")
    handler = (f"respond(ok=False, error=dict(code='bad_request', message='no field {field}')) "
               f"if {field!r} in request else respond()")
    ok(session.run(f"handlers[{kind!r}] = {handler!r}; respond()"))
    fails(session.ask(kind, **{field: value}), "unsupported", "older version")
    ok(session.ask(kind, **usual))
