"""`merge`: an isolated fork's changes, written into its parent's workspace or not at all."""
import os
import shutil

import pytest

from copying import fork, guard_text
from harness import fails, ok
from projects import on_host
from tracking import GIT, changed, contents, tracked, undo_files

PROJECT = "mkdir -p src/deep; echo 1 > src/a; echo 1 > src/deep/b; echo 1 > c; echo 1 > d"


@pytest.fixture
def parent(lab, supervisor, size):
    on_host(lab, PROJECT)
    return supervisor.open(kernel="bash", workspace=str(lab.workspace))


def after(parent, code):
    child = fork(parent, isolate=True)
    ok(child.run(code))
    return child


def test_the_parent_gets_what_the_fork_did(lab, parent):
    code = ("mv src lib; chmod 700 lib/deep; chmod +x c; rm d; mkdir -p d/e empty\n"
            "ln -s /etc link; head -c 200K /dev/zero > d/e/f")
    shutil.copytree(lab.workspace, lab.root / "expected")
    on_host(lab, code, cwd=lab.root / "expected")
    child = after(parent, code)
    assert changed(child.ask("merge")) == changed(child.ask("changes"))
    assert contents(lab.workspace) == contents(lab.root / "expected")


def test_changes_to_other_files_and_equal_changes_are_no_conflict(lab, parent):
    one, other = after(parent, "echo 2 > c; rm d"), after(parent, "echo 2 > c; rm -r src")
    on_host(lab, "echo mine > src/new; touch c")
    ok(one.ask("merge"))
    assert changed(other.ask("merge")) == {"src/a": "deleted", "src/deep/b": "deleted"}
    assert on_host(lab, "cat c src/*") == "2\nmine\n"


@pytest.mark.parametrize("ours, theirs, named", [
    ("echo 2 > c", "echo 3 > c", "c"),
    ("rm c", "echo 3 > c", "c"),
    ("echo 2 > c", "rm c", "c"),
    ("chmod +x c", "echo 3 > c", "c"),
    ("echo 2 > new", "echo 3 > new", "new"),
    ("echo 2 > new", "mkdir new; echo 3 > new/file", "new"),
    ("echo 2 > src/new", "rm -r src; echo 3 > src", "src"),
    ("mkdir ../outside; mv src/deep ..; ln -s ../../outside src/deep", "echo 3 > src/deep/e",
     "src/deep/e"),
])
def test_a_conflict_writes_nothing(lab, parent, ours, theirs, named):
    child = after(parent, f"{theirs}; echo 3 > d")
    on_host(lab, ours)
    before = contents(lab.workspace)
    fails(child.ask("merge"), "conflict", f": {named}")
    assert contents(lab.workspace) == before
    assert not list(lab.root.glob("outside/*"))


def test_a_fork_can_be_merged_again(lab, parent):
    child = after(parent, "echo 2 > c; echo 2 > d")
    ok(child.ask("merge"))
    on_host(lab, "echo mine > d")
    ok(child.run("echo 3 > c"))
    assert changed(child.ask("merge")) == {"c": "modified"}
    assert on_host(lab, "cat c d") == "3\nmine\n"


def test_a_fork_of_a_fork_merges_into_that_fork(lab, parent):
    child = after(parent, "echo 2 > c")
    ok(after(child, "echo 3 >> c; mv src lib").ask("merge"))
    assert child.stdout("cat c lib/a") == "2\n3\n1\n" and on_host(lab, "cat c") == "1\n"
    ok(child.ask("merge"))
    assert on_host(lab, "cat c lib/a; [ ! -e src ]") == "2\n3\n1\n"


def test_no_secret_path_is_written(lab, parent):
    child = after(parent, "mkdir .ssh; echo > .ssh/config; echo > .env; echo > src/a.pem; rm c")
    reply = child.ask("merge")
    assert changed(reply) == {"c": "deleted"}
    assert guard_text(reply, "files").endswith(": .env, .ssh/config, src/a.pem")
    assert not (lab.workspace / ".ssh").exists()


def test_git_status_and_caches_are_no_conflict(lab, parent):
    on_host(lab, f"git init -q; git add .; {GIT} commit -qm first")
    cache = "mkdir __pycache__; echo $RANDOM$RANDOM > __pycache__/a.pyc"
    child = after(parent, f"{cache}; echo 2 > c; {GIT} commit -qam second; echo > .git/hooks/x")
    on_host(lab, f"{cache}; touch -d yesterday d; git status")
    assert ".git/hooks/x" in guard_text(ok(child.ask("merge")), "git")
    assert on_host(lab, "git fsck; git status -s; git log --format=%s") == (
        "?? __pycache__/\nsecond\nfirst\n")


def test_a_git_file_is_named_as_a_setting(parent):
    child = after(parent, "git init -q --separate-git-dir=store src")
    assert guard_text(ok(child.ask("merge")), "git").endswith(": src/.git")


def test_a_conflicts_remedy_merges_the_lines(lab, parent):
    on_host(lab, f"seq 20 > c; git init -q; git add .; {GIT} commit -qm first")
    child = after(parent, "sed -i s/^5$/five/ c")
    on_host(lab, "sed -i s/^7$/seven/ c")
    fails(child.ask("merge"), "conflict", "git apply -3")
    (lab.root / "patch").write_text(ok(child.ask("changes", patch=True))["patch"])
    on_host(lab, "git add -A; git apply -3 ../patch")
    assert on_host(lab, "sed -n 5,7p c") == "five\n6\nseven\n"


def test_the_parent_goes_on_writing_to_a_merged_file(lab, parent):
    ok(parent.run("exec 7>> log; echo one >&7"))
    for _ in range(2):
        reply = ok(after(parent, "echo fork >&7").ask("merge"))
        assert guard_text(reply, "files").endswith("old position: log")
    ok(parent.run("echo parent >&7"))
    assert on_host(lab, "cat log") == "one\nfork\nfork\nparent\n"


def test_a_database_does_not_get_anothers_log(lab, parent):
    child = after(parent, "echo 2 > c")
    lab.write("c-wal", "mine")
    fails(child.ask("merge"), "conflict", ": c")


def test_a_database_that_is_open_is_not_replaced(lab, supervisor):
    parent = tracked(supervisor, lab, "python")
    ok(parent.run("import sqlite3\ndb = sqlite3.connect('data.db', isolation_level=None)\n"
                  "db.executescript('pragma journal_mode=wal; create table t(n)')\n"
                  "db.execute('pragma wal_checkpoint(truncate)').fetchall()"))
    child = after(parent, "db.execute('insert into t values (1)')")
    fails(child.ask("merge"), "conflict", "open and locked: data.db")
    for session in child, parent:
        ok(session.run("db.close()"))
    ok(child.ask("merge"))
    assert parent.value("list(sqlite3.connect('data.db').execute('select * from t'))") == "[(1,)]"


def test_a_merge_is_the_parents_change_but_no_cell_of_its(lab, supervisor):
    parent = tracked(supervisor, lab)
    ok(parent.run("echo 1 > a; echo 1 > b"))
    ok(after(parent, "echo 2 > a; echo 2 > c").ask("merge"))
    assert changed(parent.ask("changes")) == dict.fromkeys("abc", "added")
    assert [line.rpartition(": ")[2] for line in undo_files(parent).splitlines()] == ["c", "a"]
    assert sorted(os.listdir(lab.workspace)) == ["a", "c"]


def test_only_an_isolated_fork_with_a_parent_merges(supervisor):
    parent = supervisor.open(kernel="bash")
    child = after(parent, "echo 1 > a")
    fails(fork(parent).ask("merge"), "bad_request", "--isolate")
    ok(parent.ask("close"))
    fails(child.ask("merge"), "no_session", "cellar diff")
    assert "+1" in ok(child.ask("changes", patch=True))["patch"]
