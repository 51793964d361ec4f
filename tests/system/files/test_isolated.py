"""Isolated forks: what they have of their parent, and what they cannot reach."""
import contextlib
import os
import signal

import pytest

import common
import probes
import processes
import tool_calls
from copying import SEGFAULT, background, fork, guard_text, guards, isolate, restore, snapshot
from harness import Session, fails, ok, wait_until
from projects import on_host
from tracking import BALLAST, changed, tracked, trackers, undo_files

PRELUDE = """import mmap, os, socket, subprocess, tempfile
from pathlib import Path
places = [Path(folder, 'file') for folder in ('.', '/tmp', '/dev/shm', os.environ['HOME'])]
def write(text):
    for path in places: path.write_text(text)
def read():
    return {path.read_text() for path in places}
"""


def start(supervisor, size, **fields):
    parent = supervisor.open(**fields)
    ok(parent.run(PRELUDE + "write('parent')"))
    if size == "large":
        ok(parent.run(f"for folder in '.', '~': os.system(f'cd {{folder}}; ' + {BALLAST!r})"))
    return parent


def stored(lab, name):
    return any(name in folders for _, folders, _ in os.walk(lab.home))


@pytest.fixture(params=["host", "managed"])
def parent(request, lab, supervisor):
    """Its workspace and its home are large enough for overlays."""
    fields = {"workspace": str(lab.workspace)} if request.param == "host" else {}
    return start(supervisor, "large", **fields)


def check_files_are_their_own(parent):
    one, other = isolate(parent), isolate(parent)
    assert one.opened["workspace"] == parent.opened["workspace"] and one.opened["isolated"]
    assert one.value("read()") == "{'parent'}"
    ok(one.run("write('one')"))
    ok(parent.run("write('later')"))
    third = isolate(parent)
    assert [session.value("read()") for session in (parent, one, other, third)] == [
        "{'later'}", "{'one'}", "{'parent'}", "{'later'}"]


def test_each_has_its_own_files(parent):
    check_files_are_their_own(parent)


def test_so_it_is_with_few_files_and_for_an_ordinary_user(lab, monkeypatch):
    client = probes.connect(lab.serve(**common.ordinary_user(lab, monkeypatch)))
    for size in "small", "large":
        check_files_are_their_own(start(client, size, workspace=str(lab.workspace)))
    ok(fork(client.open(kernel="bash", workspace=str(lab.workspace)), isolate=True).ask("restart"))


def test_a_spare_sandbox_gets_the_latest_temporary_files_and_pids(parent):
    for round in range(4):
        newest = int(parent.value(f"Path('/tmp/file').write_text('{round}')\n"
                                  "max(subprocess.Popen('true').pid for _ in range(30))"))
        child = isolate(parent)
        assert child.value(f"open('/tmp/file').read(), os.getpid() > {newest}") == (
            f"('{round}', True)")


def test_it_cannot_reach_its_parent_or_a_sibling(parent):
    serve = "server = socket.create_server(('127.0.0.1', {}))"
    ok(parent.run(serve.format(8001)))
    one, other = isolate(parent), isolate(parent)
    assert "sockets" in guards(one.opened)
    for session in one, other:
        ok(session.run(serve.format(8000)))
    ok(other.run("second = socket.create_server(('127.0.0.1', 8002))"))
    for port in 8001, 8002:
        fails(one.run(f"socket.create_connection(('127.0.0.1', {port}))"), "exception", "refused")
    assert one.value("[p for p in os.listdir('/proc') if p.isdigit()] == ['1', str(os.getpid())]") \
        == "True"
    assert one.value("open('/proc/self/status').read().split('CapEff:')[1].split()[0]") == repr(
        "0" * 16)
    fails(one.run(f"os.kill({parent.value('os.getpid()')}, 0)"), "exception", "No such process")


def test_open_files_and_shared_memory_become_its_own(parent):
    ok(parent.run("""
        named = [open(path, 'r+b', 0) for path in places]
        unnamed = [tempfile.TemporaryFile(buffering=0), open(os.memfd_create('a'), 'r+b', 0)]
        for file in unnamed: file.write(b'parent')
        views = [mmap.mmap(file.fileno(), 0) for file in (named[0], unnamed[0])]
        views.append(mmap.mmap(-1, 6))
        views[-1][:] = b'parent'
        folders = [os.open(path, os.O_RDONLY) for path in ('/', '/tmp', '/proc', '/proc/self')]
        handle = os.pidfd_open(os.getpid())
        def held():
            return {os.pread(f.fileno(), 9, 0) for f in named + unnamed} | {v[:] for v in views}
        """.replace("\n        ", "\n")))
    child = isolate(parent)
    assert child.opened["guards"] == []
    assert child.value("held()") == "{b'parent'}"
    ok(child.run("for file in named + unnamed: os.pwrite(file.fileno(), b'fo', 0)\n"
                 "for view in views: view[:] = b'forent'\n"
                 "os.mkdir('tmp/made', dir_fd=folders[0])"))
    assert child.value("held(), read()") == "({b'forent'}, {'forent'})"
    assert child.value("'made' in os.listdir(folders[1])") == "True"
    assert child.value("sum(name.isdigit() for name in os.listdir(folders[2]))") == "2"
    fails(child.run("import signal; signal.pidfd_send_signal(handle, 0)"), "exception")
    assert parent.value("held(), read(), os.path.exists('/tmp/made')") == (
        "({b'parent'}, {'parent'}, False)")


@pytest.mark.parametrize("track_files", [False, True])
def test_each_fork_gets_what_was_written_through_a_mapping(supervisor, size, track_files):
    parent = start(supervisor, size, track_files=track_files)
    ok(parent.run("""import ctypes
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
def view(path):
    with open(path, 'r+b') as file:
        return (ctypes.c_char * 6).from_address(libc.mmap(None, 6, 3, 1, file.fileno(), 0))
views = [view(path) for path in places]
def fill(text):
    for view in views: view[:] = text"""))
    for text in "first.", "second", "second", "third.":
        ok(parent.run(f"fill(b'{text}')"))
        child = isolate(parent)
        assert child.value("{view[:].decode() for view in views} | read()") == repr({text})
    ok(parent.run("fill(b'fourth')\nfor view in views: libc.munmap(view, 6)"))
    assert isolate(parent).value("read()") == "{'fourth'}"


def test_an_unchanged_mapping_adds_no_layer(lab, parent):
    ok(parent.run("file = open('mapped', 'w+b', 0); file.write(b'1')\n"
                  "view = mmap.mmap(file.fileno(), 0)"))
    for _ in range(3):
        ok(isolate(parent).ask("close"))
    assert sum(path.parent.name.isdigit() for path in lab.home.rglob("mapped")) == 1


def test_a_private_mapping_keeps_its_pages_and_leaves_the_parents_file(parent):
    ok(parent.run("""file = open('data', 'w+b', 0)
file.write(b'0' * (3 << 20))
written = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
unwritten = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ)
written[:1] = written[-1:] = b'w'"""))
    child = isolate(parent)
    ok(parent.run("os.pwrite(file.fileno(), b'p', 1 << 20)"))
    assert child.value("[v[:1] + v[1 << 20:][:1] + v[-1:] for v in (written, unwritten)]") == (
        "[b'w0w', b'000']")


def test_threads_and_an_open_database_go_on(parent):
    ok(parent.run("import sqlite3\nfrom concurrent.futures import ThreadPoolExecutor\n"
                  "pool = ThreadPoolExecutor(2)\npool.submit(int).result()\n"
                  "db = sqlite3.connect('a.db', isolation_level=None)\n"
                  "db.executescript('pragma journal_mode=wal; create table t(n)')"))
    for number, session in enumerate([isolate(parent), isolate(parent), parent]):
        assert session.value("pool.submit(sum, [1, 2]).result()") == "3"
        ok(session.run(f"db.execute('insert into t values ({number})')"))
        assert session.value("sqlite3.connect('a.db').execute('select * from t').fetchall()") == (
            f"[({number},)]")


def test_its_memory_limit_is_its_own(supervisor):
    parent = start(supervisor, "small", memory_mb=150)
    forks = [isolate(parent) for _ in range(3)]
    for session in [parent, *forks[1:]]:
        ok(session.run("held = b'x' * (80 << 20)"))
    fails(forks[0].run("held = b'x' * (1500 << 20)\n" + common.ENDLESS), "out_of_memory")
    for session in [parent, *forks[1:]]:
        assert session.value("len(held) >> 20") == "80"


def test_its_files_outlast_its_parent_a_crash_and_a_restart(parent):
    child = isolate(parent)
    ok(child.run("write('child')"))
    taken = snapshot(child)
    ok(parent.ask("close"))
    assert fails(child.run(SEGFAULT, protect=True), "kernel_died")["recovered"]
    assert ok(child.ask("attach", run=background(child, "read()")))["result"] == "{'child'}"
    ok(child.ask("restart"))
    assert child.value("import os\nos.rename('ballast', 'renamed')\n"
                       "[open(f).read() for f in ('file', os.path.expanduser('~/file'))]") == (
        "['child', 'child']")
    restore(child, taken)
    assert child.value("len(os.listdir('renamed')), read()") == "(150, {'child'})"


def test_closing_leaves_nothing(lab, supervisor, parent):
    before = set(supervisor.descendants())
    child = isolate(parent)
    ok(child.run("os.mkdir('own')\nsubprocess.Popen(['sleep', '100'], start_new_session=True)"))
    assert stored(lab, "own")
    started = set(supervisor.descendants()) - before
    sleeper = next(pid for pid in started if processes.name(pid) == "sleep")
    ok(child.ask("close"))
    assert not processes.is_alive(sleeper)
    assert not stored(lab, "own")
    ok(parent.ask("close"))
    wait_until(lambda: not trackers(supervisor) and not stored(lab, "ballast"),
               "the layers are gone")


def test_tools_checkpoints_and_sharers_see_its_files(lab, supervisor, parent):
    child = isolate(parent, name="child")
    ok(child.run("write('child')"))
    for path in "file", "/tmp/file", "/home/cellar/file", "ballast/1":
        assert ok(child.ask("tool", tool="read_file", arguments={"path": path}))["result"][
            "content"] == ("1\n" if "ballast" in path else "child")
    ok(child.ask("tool", tool="write_file", arguments={"path": "ballast/1", "content": "tool"}))
    sharer = supervisor.open(kernel="bash", share="child")
    assert sharer.stdout("cat ballast/1 /tmp/file; perl -e 'rename qw(ballast b) or die'") == (
        "toolchild")
    assert fork(child).value("read(), open('b/1').read()") == "({'child'}, 'tool')"
    assert parent.value("open('ballast/1').read()") == repr("1\n")
    ok(sharer.ask("close"))
    ok(child.ask("close", keep=True))
    resumed = supervisor.open(session="child")
    assert resumed.opened["workspace"] == "/workspace"
    assert resumed.value("open('file').read(), open('b/1').read()") == "('child', 'tool')"


def test_no_tool_reaches_the_hosts_workspace_or_writes_to_the_host(lab):
    on_host(lab, "echo host > a; mkdir ../out; echo shown > ../out/a; ln -s ../out/a link")
    (lab.root / "alias").symlink_to(lab.workspace)
    for name in "open_workspace", "read_file", "write_file":
        tool_calls.grant(lab, name, name, paths=[lab.root])
    child = isolate(tool_calls.serve_with_grants(lab).open(workspace=str(lab.workspace),
                                                           write=[str(lab.root / "out")]))
    for folder in f"/{lab.workspace}", f"/usr/..{lab.workspace}", f"{lab.root}/alias":
        for name in "a", "link":
            fails(tool_calls.tool(child, "read_file", path=f"{folder}/{name}"), "forbidden",
                  "own copy")
        fails(tool_calls.tool(child, "write_file", path=f"{folder}/a", content="fork"), "forbidden")
    fails(tool_calls.tool(child, "write_file", path=f"{lab.root}/out/a", content="fork"),
          "forbidden", "isolated fork")
    ok(tool_calls.tool(child, "write_file", path=f"{lab.workspace}/a", content="fork"))
    assert ok(tool_calls.tool(child, "read_file", path=f"{lab.root}/out/a"))["result"][
        "content"] == "shown\n"
    assert (lab.workspace / "a").read_text() == "host\n"


def test_it_outlasts_the_hosts_folder(lab, supervisor, size):
    child = isolate(start(supervisor, size, workspace=str(lab.workspace)))
    ok(child.run("write('child')"))
    lab.workspace.rename(lab.root / "moved")
    assert isolate(child).value("read()") == "{'child'}"
    ok(child.ask("restart"))
    assert child.value("open('file').read()") == "'child'"


def test_it_says_so_if_its_interpreter_needs_the_hosts_folder(lab, supervisor):
    on_host(lab, "/usr/bin/python3 -m venv --without-pip env")
    child = isolate(supervisor.open(workspace=str(lab.workspace),
                                    python=str(lab.workspace / "env/bin/python")))
    lab.workspace.rename(lab.root / "moved")
    fails(child.ask("fork", isolate=True), "not_found", "put the folder back")
    fails(child.ask("restart"), "not_found", "put the folder back")
    (lab.root / "moved").rename(lab.workspace)
    ok(child.ask("restart"))


def test_times_and_modes_are_kept(lab, supervisor, size):
    on_host(lab, "mkdir d; echo > d/a; ln -s d/a link; mkfifo pipe; chmod g+s . d\n"
                 "touch -h -d 2020-01-01 . d d/a link pipe")
    parent = supervisor.open(kernel="bash", workspace=str(lab.workspace))
    listing = "stat -c '%n %Y %a' . d d/a link pipe"
    for _ in range(2):
        assert isolate(parent).stdout(listing) == parent.stdout(listing)
        ok(parent.run("touch -d 2021-01-01 d/a"))


def test_forks_of_forks_go_deep(parent):
    session = parent
    for depth in range(24):
        session = isolate(session)
        ok(session.run(f"write('{depth}')\nos.rename('{depth - 1 if depth else 'ballast'}', "
                       f"'{depth}')\nos.remove('{depth}/{depth + 1}')"))
    assert session.value("read(), len(os.listdir('23'))") == "({'23'}, 126)"
    fails(session.ask("fork", isolate=True), "limit", "24 deep")
    ok(session.ask("restart"))
    assert session.value("open('file').read()") == "'23'"


def test_a_parent_that_keeps_changing_gives_each_fork_its_state(lab, supervisor):
    on_host(lab, BALLAST)
    parent = supervisor.open(kernel="bash", workspace=str(lab.workspace))
    listing = "find . -printf '%p %y %m\\n' | sort; cat $(find . -type f | sort)"
    for round in range(70):
        ok(parent.run(["rm -rf a; mkdir -p a/b; echo $RANDOM > a/b/c", "rm -r a/b; echo > a/d",
                       "rm -r a; echo file > a"][round % 3] + f"; rm ballast/{round + 1}"))
        child = isolate(parent)
        assert child.stdout(listing) == parent.stdout(listing)
        assert changed(child.ask("changes")) == {}
        ok(child.ask("close"))


def test_a_snapshot_can_be_forked_with_its_files(parent):
    with_files, without = ok(parent.ask("snapshot", files=True))["snapshot"], snapshot(parent)
    ok(parent.run("write('later'); places.pop()"))
    for taken, text in (with_files, "parent"), (without, "later"), (with_files, "parent"):
        child = isolate(parent, snapshot=taken)
        assert child.value("len(places), open('file').read()") == f"(4, '{text}')"
        assert changed(child.ask("changes")) == {}


def test_a_secret_that_came_after_the_parent_is_not_copied_either(lab, supervisor, size):
    parent = tracked(supervisor, lab)
    isolate(parent)
    on_host(lab, "echo secret > .env; mkdir .ssh; echo secret > .ssh/key")
    for _ in range(2):
        child = isolate(parent)
        assert str(lab.workspace / ".env") in guard_text(child.opened, "files")
        fails(child.run("cat .env"), "exit_status")
    assert lab.run("grep", "-rls", "secret", lab.home / "sessions").stdout == ""
    assert changed(child.ask("merge")) == {}
    assert changed(parent.run("echo more >> .env")) == {".env": "modified"}


def test_secrets_are_not_copied_and_the_host_is_not_writable(lab, supervisor, size):
    on_host(lab, "echo secret > .env; mkdir app ../out; echo secret > app/.env")
    parent = supervisor.open(kernel="bash", workspace=str(lab.workspace), hide_nested_env=True,
                             write=[str(lab.root / "out")], network="host")
    child = isolate(parent)
    assert str(lab.root / "out") in guard_text(child.opened, "files")
    assert guard_text(child.opened, "network") and child.opened["network"] == "none"
    for code in "cat .env", "cat app/.env", "touch ../out/a":
        fails(child.run(code), "exit_status")
    ok(parent.run("mv app moved"))
    assert "secret" not in isolate(parent).run("cat moved/.env")["stdout"]
    assert lab.run("grep", "-rls", "secret", lab.home / "sessions").stdout == ""


def test_a_tracked_fork_tells_and_undoes(lab, supervisor, size):
    on_host(lab, "mkdir d; echo 1 > d/a; echo 1 > b")
    child = isolate(tracked(supervisor, lab))
    assert changed(child.run("rm -r d; mkdir d; echo 2 > b; echo 1 > c")) == {
        "b": "modified", "c": "added", "d/a": "deleted"}
    assert changed(child.run("echo 2 > c")) == {"c": "modified"}
    assert undo_files(child) == "" and child.stdout("cat b c") == "2\n1\n"
    assert undo_files(child, steps=2) == ""
    assert child.stdout("cat b d/a") == "1\n1\n"
    assert changed(child.ask("changes")) == {}


def test_a_fork_loses_nothing_with_its_tracker(lab, supervisor, size):
    parent = start(supervisor, size, workspace=str(lab.workspace))
    child = isolate(parent)
    ok(child.run("write('child')"))
    os.kill(trackers(supervisor)[0], signal.SIGKILL)
    wait_until(lambda: "tracker" in supervisor.log(), "the supervisor has noticed")
    assert isolate(child).value("read()") == "{'child'}"
    assert changed(child.ask("merge")) == {"file": "modified"}
    assert (lab.workspace / "file").read_text() == "child"


@pytest.mark.parametrize("kind", ["interrupt", "restart", "close"])
def test_a_fork_that_waits_for_its_files_can_be_stopped(lab, supervisor, kind):
    parent = start(supervisor, "large")
    ok(isolate(parent).ask("close"))
    (tracker,) = trackers(supervisor)
    os.kill(tracker, signal.SIGSTOP)
    request = parent.client.send("fork", session=parent.name, isolate=True)
    ok(parent.ask(kind))
    fails(parent.client.response(request), "interrupted" if kind == "interrupt" else "aborted")
    os.kill(tracker, signal.SIGCONT)
    ok(parent.ask("close"))
    wait_until(lambda: not stored(lab, "workspace.upper") and not trackers(supervisor),
               "all is removed")


@pytest.mark.parametrize("when", ["before", "while its /tmp is copied"])
def test_a_kernel_that_dies_unnoticed_fails_the_fork(supervisor, when):
    parent = supervisor.open()
    ok(parent.run("kept = 1"))
    kernel = common.pid_of(parent)
    keeper = processes.parent(kernel)

    def spares():
        """The sandboxes that have no kernel yet."""
        return {pid for pid in processes.descendants(keeper) - {kernel}
                if processes.parent(pid) == keeper and not processes.descendants(pid)}

    def stop_keeper():
        """Any message on the link wakes the keeper, and a last check of limits follows a cell."""
        os.kill(keeper, signal.SIGSTOP)
        return processes.state(keeper) == "T"

    def resume(pid):
        with contextlib.suppress(ProcessLookupError):  # A keeper that wakes ends the sandbox.
            os.kill(pid, signal.SIGCONT)

    def kill_kernel():
        wait_until(stop_keeper, "the keeper cannot report a death")
        os.kill(kernel, signal.SIGKILL)
        wait_until(lambda: not processes.is_alive(kernel), "the kernel has died")

    isolate(parent)
    (spare,) = wait_until(spares, "there is a spare")
    if when == "before":
        kill_kernel()
    else:
        os.kill(spare, signal.SIGSTOP)
    request = parent.client.send("fork", session=parent.name, isolate=True)
    if when != "before":
        wait_until(lambda: spares() - {spare}, "the spare is in use, and the next is made")
        kill_kernel()
        resume(spare)
    response = parent.client.response(request)
    resume(keeper)
    if not response["ok"]:
        fails(response, "kernel_died")
    elif when == "before":  # The keeper woke and reported the death in time.
        assert "variables are lost" in guard_text(response, "kernel")
    else:  # Rarely, the stopped spare does not hold up the copy until the kill.
        assert Session(parent.client, response).value("kept") == "1"
    assert supervisor.open().value("1") == "1"


def test_what_cannot_be_isolated_is_refused(lab):
    supervisor = lab.serve()
    fails(supervisor.open().ask("fork", isolate=True, files=False), "bad_request", "files")
    fails(supervisor.open(trusted=True).ask("fork", isolate=True), "unsupported", "--trusted")


@probes.needs_landlock
def test_landlock_has_no_isolated_forks(lab):
    fails(probes.serve(lab, "landlock").open().ask("fork", isolate=True), "unsupported", "Landlock")


def test_an_ordinary_fork_says_that_it_shares_a_host_workspace(session):
    assert "--isolate" in guard_text(fork(session).opened, "files")
    assert fork(session, files=False).opened["guards"] == []
