"""Tracked files and isolated forks in the Python package, and the examples that use them."""
import asyncio
import json
import pickle
import sys

import pytest

import cellar
from frame_proxy import OLD_FILES, PROGRESS, rewriting
from harness import BUILD, ROOT


@pytest.fixture
def place(supervisor):
    with cellar.Supervisor.connect(supervisor.socket_path) as connected:
        yield connected


def example(lab, name, *words):
    lab.env |= {"PYTHONPATH": str(ROOT / "client/python"), "CELLAR_BIN": str(BUILD / "bin")}
    done = lab.run(sys.executable, ROOT / "examples" / name, *words)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return json.loads(done.stdout)


def test_changes_are_listed_and_undone(lab, place):
    kept = lab.write("kept", "one\n")
    session = cellar.Session(supervisor=place, kernel="bash", workspace=lab.workspace,
                             track_files=True, protect=True)
    deleted = [{"path": "kept", "change": "deleted"}]
    assert session.run("true").changed == []
    assert session.run("rm kept").changed == deleted
    assert (session.changes().changed, session.changes().patch) == (deleted, None)
    assert "-one\n" in session.changes(patch=True).patch
    undone = session.undo(files=True)
    assert undone == ["rm kept"] and undone.changed == [{"path": "kept", "change": "added"}]
    assert "and files" in undone.summary and kept.read_text() == "one\n"
    session.run("rm kept")
    with pytest.warns(cellar.GuardWarning, match="stay changed.*kept"):
        session.undo()
    lab.write("theirs", "")
    with pytest.warns(cellar.GuardWarning, match="not listed.*theirs"):
        session.changes()


def test_an_untracked_session_does_not_claim_that_nothing_changed(place):
    session = cellar.Session("a", supervisor=place)
    assert session.run("1").changed is None
    with pytest.raises(cellar.Error, match="^unsupported: .*track_files"):
        session.changes()
    with pytest.raises(cellar.Error, match="^exists: "):
        cellar.Session("a", supervisor=place, track_files=True)


def test_a_merge_gives_its_files_or_a_conflict(lab, place):
    async def try_both():
        async with cellar.AsyncSession(supervisor=place, workspace=lab.workspace) as parent:
            one, two = [await parent.fork(isolate=True) for _ in range(2)]
            await one.write_file("a", "one")
            await two.write_file("a", "two")
            assert "+one" in (await one.changes(patch=True)).patch
            assert (await one.merge()).changed == [{"path": "a", "change": "added"}]
            await two.merge()

    with pytest.raises(cellar.Conflict) as raised:
        asyncio.run(try_both())
    assert isinstance(pickle.loads(pickle.dumps(raised.value)), cellar.Conflict)
    assert raised.value.code == "conflict" and (lab.workspace / "a").read_text() == "one"


def test_progress_is_an_event(lab, supervisor):
    with cellar.Supervisor.connect(rewriting(lab, supervisor, PROGRESS)) as place:
        events = []
        assert cellar.Session(supervisor=place).run("print()", on_event=events.append).ok
    assert events[0] == cellar.Progress(message="listing\x1b[1m: 7 files")


def test_an_older_supervisor_is_named_as_the_cause(lab, supervisor):
    with cellar.Supervisor.connect(rewriting(lab, supervisor, OLD_FILES)) as place:
        session = cellar.Session(supervisor=place)
        for call in (session.changes, session.merge, lambda: session.undo(files=True),
                     lambda: session.fork(isolate=True),
                     lambda: cellar.Session(supervisor=place, track_files=True)):
            with pytest.raises(cellar.Error, match="^unsupported: .*needs a newer supervisor"):
                call()


@pytest.mark.time_limit(600)
def test_the_example_of_200_rollouts(lab):
    summary = example(lab, "rollouts.py")
    assert summary["rollouts"] == summary["answered_by_own_server"] == summary["passed"] == 200
    assert summary["parent_log"] == "prepared\n"


def test_the_example_of_three_fixes(lab):
    summary = example(lab, "three_fixes.py", "checkout")
    assert list(summary["passed"].values()) == [False, True, False] and summary["checkout_passes"]
    assert summary["log"] == ["Average the two middles", "Add median"]
    assert "+    return (ordered[middle] + ordered[~middle]) / 2\n" in summary["patch"]
    assert lab.run("git", "-C", "checkout", "status", "--short", check=True).stdout == ""
