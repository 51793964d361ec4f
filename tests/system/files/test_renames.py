"""Renaming folders in an isolated fork, which its keeper does where an overlay refuses."""
import pytest

from copying import isolate
from harness import fails, ok, wait_until
from projects import on_host
from tracking import BALLAST, GIT, changed


@pytest.mark.parametrize("rename", [
    "git mv src lib", "perl -e 'rename qw(./src/ lib) or die $!'",
    "cd src/deep; perl -e 'rename $ARGV[0], q(../../lib) or die $!' $(dirname $PWD); cd $OLDPWD"])
def test_a_folder_can_be_renamed(lab, supervisor, rename):
    on_host(lab, f"{BALLAST}; mkdir -p src/deep src/empty; echo 1 > src/deep/a\n"
                 "ln -s deep src/link; chmod 555 src/deep\n"
                 f"git init -q; git add .; {GIT} commit -qm first")
    child = isolate(supervisor.open(kernel="bash", workspace=str(lab.workspace)))
    ok(child.run(rename))
    assert child.stdout("ls -A . lib; cat lib/link/a; stat -c %a lib/deep").split() == (
        ".: .git ballast lib lib: deep empty link 1 555".split())


def test_a_rename_that_must_fail_changes_nothing(lab, supervisor):
    on_host(lab, f"{BALLAST}; mkdir -p app/a; echo > app/a/b; echo secret > app/z.env")
    parent = supervisor.open(workspace=str(lab.workspace), hide_nested_env=True)
    child = isolate(parent)
    ok(child.run("import os"))
    fails(child.run("os.rename('app', 'other')"), "exception", "cross-device")
    fails(child.run("os.rename('app/a', 'ballast')"), "exception", "not empty")
    fails(child.run("os.rename('ballast', '/tmp/ballast')"), "exception", "cross-device")
    assert changed(child.ask("changes")) == {}
    assert child.value("sorted(os.listdir())") == "['app', 'ballast']"


def test_a_rename_through_a_parent_folder_works_beside_other_renames(lab, supervisor):
    on_host(lab, f"{BALLAST}; mkdir -p here old/{{1..200}}/part")
    child = isolate(supervisor.open(workspace=str(lab.workspace)))
    busy = supervisor.open()
    busy.start_running("import os; os.mkdir('a')\n"
                       "while True: os.rename('a', 'b'); os.rename('b', 'a')")
    ok(child.run("import os; os.chdir('here')\n"
                 "for name in os.listdir('../old'): os.rename(f'../here/../old/{name}', name)"))
    assert child.value("os.listdir('../old'), len(os.listdir())") == "([], 200)"


def test_a_refused_rename_leaves_the_working_directory(lab, supervisor):
    on_host(lab, f"{BALLAST}; mkdir a; echo > a/b")
    child = isolate(supervisor.open(workspace=str(lab.workspace)))
    fails(child.run("import os; os.chdir('a'); os.rename('../a', '../ballast')"), "exception",
          "not empty")
    assert child.value("os.listdir(), sorted(os.listdir('..'))") == "(['b'], ['a', 'ballast'])"


def test_folders_are_renamed_and_exchanged_with_their_modes_and_times(lab, supervisor):
    on_host(lab, f"{BALLAST}; mkdir -p a/closed b empty; echo 1 > a/closed/c; chmod 300 a/closed\n"
                 "touch -d @1000 a/closed")
    child = isolate(supervisor.open(workspace=str(lab.workspace)))
    ok(child.run("import ctypes, os\nos.rename('a', 'empty')\ns = os.stat('empty/closed')\n"
                 "assert ctypes.CDLL(None).renameat2(-100, b'b', -100, b'ballast', 2) == 0"))
    assert child.value("oct(s.st_mode), s.st_mtime, os.stat('empty/closed/c').st_nlink") == (
        "('0o40300', 1000.0, 1)")
    assert child.value("sorted((d, len(os.listdir(d))) for d in os.listdir())") == (
        "[('b', 150), ('ballast', 0), ('empty', 1)]")


def test_an_open_file_follows_its_renamed_folder(lab, supervisor):
    on_host(lab, f"{BALLAST}; mkdir a; echo old > a/old")
    child = isolate(supervisor.open(workspace=str(lab.workspace)))
    ok(child.run("import fcntl, os\nfiles = [open(f'a/{name}', 'a+') for name in ('old', 'new')]\n"
                 "fcntl.flock(files[0], fcntl.LOCK_EX)\nos.rename('a', 'b')"))
    assert child.value("[os.path.relpath(os.readlink(f'/proc/self/fd/{file.fileno()}'))"
                       " for file in files]") == "['b/old', 'b/new']"
    fails(child.run("fcntl.flock(open('b/old'), fcntl.LOCK_EX | fcntl.LOCK_NB)"), "exception",
          "unavailable")


@pytest.mark.parametrize("sign", ["big/1", ".cellar-renaming-*", "new"])
def test_a_restart_during_a_rename_leaves_the_folder_whole(lab, supervisor, sign):
    on_host(lab, "mkdir big; cd big; seq 3000 | xargs touch")
    child = isolate(supervisor.open(workspace=str(lab.workspace)))
    child.start_running("import os; os.rename('big', 'new')")
    wait_until(lambda: any(lab.home.glob(f"sessions/*/*/workspace.upper/{sign}")) or
               any(lab.home.glob("sessions/*/*/workspace.upper/new")), "the rename is under way")
    ok(child.ask("restart"))
    assert child.value("import os\nlen(os.listdir('new' if os.path.exists('new') else 'big'))") == (
        "3000")
