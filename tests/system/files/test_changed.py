"""`changed`: what each cell and tool call has done to the workspace."""
import os
import signal
import socket

import pytest

import common
import processes
from copying import SEGFAULT, background, fork, guard_text
from harness import fails, ok, wait_until
from projects import on_host
from tracking import BALLAST, GIT, changed, tracked, trackers, undo_files


def test_each_kind_of_change_is_listed(lab, supervisor, size):
    on_host(lab, "mkdir -p d/e; touch d/e/f same mode; echo 1 > text; echo 1 > moved; ln -s a link")
    session = tracked(supervisor, lab)
    assert changed(session.run(
        "rm -r d; echo 2 > text; chmod +x mode; mv moved d.new; ln -sf b link; touch same\n"
        "mkdir -p empty/too; mkfifo pipe; echo > brief; rm brief")) == {
            "d.new": "added", "d/e/f": "deleted", "link": "modified", "mode": "modified",
            "moved": "deleted", "pipe": "added", "text": "modified"}
    assert changed(session.run("cat text; echo 2 > text")) == {}


def test_a_session_without_tracking_has_no_tracker(supervisor, session):
    assert "changed" not in ok(session.run("open('a', 'w').close()", protect=True))
    fails(session.ask("changes"), "unsupported", "--track-files")
    fails(session.ask("undo", files=True), "unsupported", "--track-files")
    ok(session.ask("undo"))
    assert not trackers(supervisor)


def test_rewrites_that_keep_size_and_time_are_seen(lab, supervisor, size):
    session = tracked(supervisor, lab, "python")
    ok(session.run("import os, pathlib\nfile = pathlib.Path('a')\nfile.write_text('-')"))
    for digit in range(10):
        assert changed(session.run(
            f"old = file.stat()\nfile.write_text('{digit}')\n"
            "os.utime(file, ns=(old.st_atime_ns, old.st_mtime_ns))")) == {"a": "modified"}


def test_what_others_change_between_cells_is_not_the_cells(lab, supervisor, size):
    session, other = tracked(supervisor, lab), tracked(supervisor, lab)
    ok(session.run("true"))
    on_host(lab, "echo > mine")
    ok(other.run("echo > theirs"))
    assert changed(session.run("echo > own")) == {"own": "added"}
    assert len(trackers(supervisor)) == 1


def test_folders_are_followed_as_they_are_made_and_moved(lab, supervisor, size):
    session = tracked(supervisor, lab)
    ok(session.run("mkdir -p a/b/c; echo > a/b/c/d"))
    assert changed(session.run("mv a/b z")) == {"a/b/c/d": "deleted", "z/c/d": "added"}
    assert changed(session.run("echo more >> z/c/d")) == {"z/c/d": "modified"}
    assert changed(session.run("mv z /tmp/z; mkdir -p z/c")) == {"z/c/d": "deleted"}
    assert changed(session.run("echo > z/c/e; rmdir a; echo > a")) == {
        "a": "added", "z/c/e": "added"}


def test_a_write_through_a_mapping_or_another_name_is_seen(lab, supervisor, size):
    on_host(lab, "head -c 9000 /dev/zero > mapped; echo > one; mkdir far; ln one far/two")
    session = tracked(supervisor, lab, "python")
    ok(session.run("import mmap\nwith open('mapped', 'r+b') as f: view = mmap.mmap(f.fileno(), 0)"))
    for byte in 1, 2:
        assert changed(session.run(f"view[0] = {byte}")) == {"mapped": "modified"}
    assert changed(session.run("print('more', file=open('one', 'a'), flush=True)")) == {
        "far/two": "modified", "one": "modified"}


def test_more_changes_than_inotify_or_a_response_holds(lab, supervisor):
    on_host(lab, BALLAST)
    session = tracked(supervisor, lab, "python")
    reply = session.run("import os\nos.mkdir('node_modules')\nopen('source', 'w').close()\n"
                        "for n in range(9000): open(f'node_modules/{n:0200}', 'w').close()")
    assert len(changed(reply)) + reply["changed_omitted"] == 9001
    assert changed(reply)["source"] == "added"
    reply = session.run("for n in range(20000): os.utime(f'ballast/{n % 2 + 1}')\n"
                        "os.remove('source')")
    assert changed(reply) == {"source": "deleted"}


def test_a_failed_cell_and_a_background_run_tell_too(lab, supervisor):
    session = tracked(supervisor, lab, "python")
    crashed = fails(session.run(f"open('a', 'w').close()\n{SEGFAULT}"), "kernel_died")
    assert crashed["changed"] == [{"path": "a", "change": "added"}]
    run = background(session, "open('b', 'w').close()")
    assert changed(session.ask("attach", run=run)) == {"b": "added"}


def test_tools_tell_what_they_change(lab, supervisor):
    session = tracked(supervisor, lab, "python")
    assert changed(session.ask("tool", tool="write_file",
                               arguments={"path": "d/a", "content": "1"})) == {"d/a": "added"}
    assert changed(session.run("host.tool('edit_file', path='d/a', old='1', new='2')")) == {
        "d/a": "modified"}


def test_a_managed_workspace_and_its_forks_are_tracked(supervisor):
    session = supervisor.open(kernel="bash", track_files=True, protect=True)
    assert changed(session.run("echo 1 > a")) == {"a": "added"}
    branch = fork(session)
    assert changed(branch.run("echo 2 > a")) == {"a": "modified"}
    assert undo_files(branch) == ""
    assert branch.stdout("cat a") == "1\n"
    assert changed(session.run("true")) == {}


def test_hidden_files_are_neither_listed_nor_read(lab, supervisor):
    on_host(lab, "echo secret > .env")
    session = tracked(supervisor, lab, "python")
    cell = session.start_running(common.awaiting("go"))
    on_host(lab, "echo another > .env; touch go")
    assert changed(session.finish(cell)) == {"go": "added"}


def test_a_refreshed_git_index_is_no_change(lab, supervisor):
    on_host(lab, f"git init -q; echo > a; git add a; {GIT} commit -qm a")
    session = tracked(supervisor, lab)
    before = (lab.workspace / ".git/index").read_bytes()
    assert changed(session.run("touch -d yesterday a; git status")) == {}
    assert (lab.workspace / ".git/index").read_bytes() != before
    assert changed(session.run("git rm -q --cached a")) == {".git/index": "modified"}


def test_a_workspace_that_cannot_be_tracked_says_so(lab, supervisor):
    session = tracked(supervisor, lab, "python")
    reply = ok(session.run("import os\nos.makedirs('d/' * 500)"))
    assert reply["changed"] is None and "400 deep" in guard_text(reply, "files")
    assert "not tracked" in guard_text(ok(session.run("os.system('rm -r d')")), "files")
    assert changed(session.run("open('a', 'w').close()")) == {"a": "added"}


def test_a_restart_follows_a_workspace_that_was_replaced(lab, supervisor, size):
    session = tracked(supervisor, lab)
    ok(session.run("true"))
    lab.workspace.rename(lab.root / "old")
    lab.workspace.mkdir()
    ok(session.ask("restart"))
    assert changed(session.run("echo > a")) == {"a": "added"}


def test_a_tracker_that_dies_is_replaced_and_the_loss_is_told(lab, supervisor):
    session = tracked(supervisor, lab)
    ok(session.run("echo > a"))
    (tracker,) = trackers(supervisor)
    os.kill(tracker, signal.SIGKILL)
    wait_until(lambda: "tracker" in supervisor.log(), "the supervisor has noticed")
    reply = session.run("echo > b")
    assert changed(reply) == {"b": "added"} and "has died" in guard_text(reply, "files")
    assert "not tracked" in undo_files(session, steps=2)
    assert sorted(os.listdir(lab.workspace)) == ["a"]


@pytest.mark.parametrize("kind", ["interrupt", "restart", "close"])
def test_a_cell_that_waits_for_the_tracker_can_be_stopped(lab, supervisor, kind):
    session = tracked(supervisor, lab)
    ok(session.run("true"))
    (tracker,) = trackers(supervisor)
    os.kill(tracker, signal.SIGSTOP)
    cell = session.start("echo > a", protect=False)
    ok(session.ask(kind))
    fails(session.finish(cell), "interrupted" if kind == "interrupt" else "aborted")
    if kind != "close":
        os.kill(tracker, signal.SIGCONT)
        assert changed(session.run("echo > b")) == {"b": "added"}
        ok(session.ask("close"))
    wait_until(lambda: not processes.is_alive(tracker), "the tracker has ended")
    assert not (lab.workspace / "a").exists()


def test_a_long_wait_shows_progress(lab, supervisor):
    on_host(lab, BALLAST)
    session = tracked(supervisor, lab, "python")
    ok(session.run("1"))
    (tracker,) = trackers(supervisor)
    for n in range(20000):
        lab.write(f"many/{n}", "text")
    cell = session.start("1")

    def has_told():
        """Lets the tracker work a little at a time, however fast the machine is."""
        os.kill(tracker, signal.SIGSTOP)
        session.client.socket.settimeout(0.6)
        try:
            return session.client.socket.recv(1, socket.MSG_PEEK)
        except TimeoutError:
            return False
        finally:
            session.client.socket.settimeout(None)
            os.kill(tracker, signal.SIGCONT)

    wait_until(has_told, "the client hears of the wait")
    assert changed(session.finish(cell)) == {}
    assert "files" in session.client.frames[0]["message"]
    assert session.client.frames[0]["type"] == "progress"
