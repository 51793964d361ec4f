"""`undo` with `files`: what comes back, and what is left and named."""
import os
import random

import pytest

import common
import probes
from copying import SEGFAULT, fork, guard_text
from harness import fails, ok, wait_until
from projects import on_host
from tracking import BALLAST, GIT, changed, contents, tracked, undo_files

PROJECT = r"""
mkdir -p src/deep empty locked; echo one > src/a; echo two > src/deep/b; echo three > script
chmod 755 script; chmod 750 src/deep; ln -s src/a link; ln -s nowhere dangling; mkfifo pipe
echo > $'odd\n\377 name'; head -c 300000 /dev/urandom > binary; touch nothing
echo in > locked/file; chmod 444 locked/file; chmod 555 locked
"""

COMMIT = f"echo $RANDOM >> a; git add .; {GIT} commit -qm"

DAMAGE = {
    "removal": "chmod -R u+w locked; rm -rf ./*",
    "contents": "echo new > src/a; echo more >> script; truncate -s 10 binary; echo 1 > nothing",
    "modes": "chmod 600 script; chmod 700 src/deep; chmod 777 locked; chmod 0 binary",
    "links": "ln -sfn binary link; rm dangling script; echo > dangling; ln -s /etc script",
    "renames": "mv src lib; mv script binary; mv empty full; mv link lib/deep",
    "swap": "mv src/a tmp; mv script src/a; mv tmp script",
    "folder for file": "rm script; mkdir -p script/x; echo > script/x/y; rm -r src; echo > src",
    "link for folder": "mv src elsewhere; ln -s elsewhere src",
    "additions": "mkdir -p new/er empty/too; echo > new/er/file; cp -r src copy; ln script hard",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_all_comes_back(lab, supervisor, size, damage):
    on_host(lab, PROJECT)
    before = contents(lab.workspace)
    time = (lab.workspace / "src/a").stat().st_mtime_ns
    session = tracked(supervisor, lab)
    ok(session.run("n=1"))
    ok(session.run("n=2; " + DAMAGE[damage]))
    assert undo_files(session) == ""
    assert contents(lab.workspace) == before
    assert (lab.workspace / "src/a").stat().st_mtime_ns == time
    assert session.stdout("echo $n") == "1\n"
    assert changed(session.ask("changes")) == {}


@pytest.mark.parametrize("isolation", [
    "namespaces", "none", pytest.param("landlock", marks=probes.needs_landlock)])
def test_it_works_in_each_isolation(lab, isolation):
    on_host(lab, PROJECT)
    before = contents(lab.workspace)
    session = tracked(probes.serve(lab, isolation), lab)
    ok(session.run(DAMAGE["renames"] + "; rm binary"))
    assert undo_files(session) == ""
    assert contents(lab.workspace) == before


def test_it_works_for_an_ordinary_user(lab, monkeypatch):
    on_host(lab, PROJECT + BALLAST)
    before = contents(lab.workspace)
    supervisor = lab.serve(**common.ordinary_user(lab, monkeypatch))
    session = tracked(probes.connect(supervisor), lab)
    for damage in DAMAGE.values():
        ok(session.run(damage))
        assert undo_files(session) == ""
        assert contents(lab.workspace) == before


@pytest.mark.parametrize("seed", range(4))
def test_random_cells_are_undone_step_by_step(lab, supervisor, size, seed):
    dice = random.Random(seed)
    session = tracked(supervisor, lab)
    states = [contents(lab.workspace)]

    def path():
        return "/".join(dice.choices("abc", k=dice.randint(1, 3)))

    def command():
        return dice.choice([f"mkdir -p {path()}", f"echo {dice.random()} >> {path()}",
                            f"echo {dice.randint(0, 9)} > {path()}", f"rm -rf {path()}",
                            f"mv -T {path()} {path()}", f"ln -s missing/x {path()}",
                            f"chmod {dice.choice([700, 755])} {path()}",
                            f"cp -a {path()} {path()}"])

    for _ in range(40):
        if len(states) < 8 and (len(states) == 1 or dice.random() < 0.7):
            session.run("; ".join(command() for _ in range(10)))
            states.append(contents(lab.workspace))
        else:
            steps = dice.randint(1, min(len(states) - 1, 3))
            del states[-steps:]
            assert undo_files(session, steps=steps) == ""
            assert contents(lab.workspace) == states[-1]


def test_what_others_have_changed_since_is_left(lab, supervisor, size):
    on_host(lab, "for name in kept edited removed; do echo old > $name; done")
    session, other = tracked(supervisor, lab), tracked(supervisor, lab)
    ok(session.run("for name in kept edited; do echo cell > $name; done; rm removed\n"
                   "mkdir made; echo cell > made/own"))
    on_host(lab, "echo mine > edited; echo mine > made/more")
    ok(other.run("echo theirs > removed"))
    assert undo_files(session).endswith("changed again since: edited, removed")
    assert session.stdout("cat kept edited removed made/*") == "old\nmine\ntheirs\nmine\n"


def test_an_edit_between_two_undone_cells_is_left(lab, supervisor):
    session = tracked(supervisor, lab)
    ok(session.run("echo first > a; echo > b"))
    on_host(lab, "echo mine >> a")
    ok(session.run("echo second >> a"))
    assert undo_files(session, steps=2).endswith(": a")
    assert session.stdout("cat *") == "first\nmine\nsecond\n"


def test_another_sessions_change_during_the_cell_is_left(lab, supervisor):
    session, other = tracked(supervisor, lab, "python"), tracked(supervisor, lab)
    cell = session.start_running(common.awaiting("/tmp/go") + "open('own', 'w').close()")
    ok(other.run("echo > theirs"))
    ok(session.ask("tool", tool="write_file", immediate=True,
                   arguments={"path": "/tmp/go", "content": ""}))
    ok(session.finish(cell))
    assert undo_files(session).endswith(": theirs")
    assert os.listdir(lab.workspace) == ["theirs"]


def saved_folder(reply):
    return ok(reply)["summary"].split(" are saved in ")[1].split()[0]


def test_what_a_person_saves_or_commits_during_a_cell_is_not_lost(lab, supervisor):
    on_host(lab, f"echo old > notes; git init -q; {COMMIT} first")
    session = tracked(supervisor, lab, "python")
    cell = session.start_running(common.awaiting("go"))
    on_host(lab, f"echo mine > notes; {COMMIT} mine; touch go")
    ok(session.finish(cell))
    folder = saved_folder(session.ask("undo", files=True))
    assert on_host(lab, f"cat notes {folder}/notes") == "old\nmine\n"
    assert on_host(lab, f"cp -r {folder}/.git .; git log --format=%s") == "mine\nfirst\n"


def test_only_the_last_sixteen_undos_keep_what_they_replaced(lab, supervisor):
    session = tracked(supervisor, lab)
    folders = []
    for _ in range(17):
        ok(session.run("echo > a"))
        folders.append(saved_folder(session.ask("undo", files=True)))
    wait_until(lambda: not os.path.exists(folders[0]), "the oldest folder is removed")
    assert all(map(os.path.exists, folders[1:]))


def test_what_a_background_run_may_have_written_is_saved_or_left(lab, supervisor):
    session = tracked(supervisor, lab)
    ok(session.ask("execute", background=True, code=(
        "until [ -e go ]; do sleep .01; done; mkdir out; echo 1 > out/result; echo 2 > log\n"
        "truncate -s 20M model; exec 7> open; touch done; sleep 100")))
    ok(session.run("touch go; until [ -e done ]; do sleep .01; done"))
    reply = session.ask("undo", files=True)
    assert [line.rpartition(": ")[2] for line in guard_text(reply, "files").splitlines()] == [
        "done, go, log", "open", "model, out/result"]
    assert on_host(lab, f"cat out/result {saved_folder(reply)}/log") == "1\n2\n"


def test_the_log_of_a_server_that_still_runs_is_left(lab, supervisor):
    session = tracked(supervisor, lab)
    with open(lab.workspace / "log", "w", buffering=1) as log:
        ok(session.run("true"))
        cell = session.start("touch began; until [ -s log ]; do sleep .01; done")
        wait_until((lab.workspace / "began").exists, "the cell runs")
        log.write("request\n")
        ok(session.finish(cell))
        assert undo_files(session).endswith("open for writing: log")
    assert on_host(lab, "ls; cat log") == "log\nrequest\n"


def test_a_tools_file_stays_and_is_named(lab, supervisor):
    session = tracked(supervisor, lab)
    ok(session.run("echo > a"))
    ok(session.ask("tool", tool="write_file", arguments={"path": "b", "content": "1"}))
    assert undo_files(session).endswith(": b")
    assert os.listdir(lab.workspace) == ["b"]


def test_an_undo_outlasts_a_restart_that_finds_a_new_secret(lab, supervisor):
    lab.write("a", "1")
    session = tracked(supervisor, lab)
    ok(session.run("rm a"))
    lab.write(".env", "mine")
    fails(session.run("kill -9 $$", protect=False), "kernel_died")
    ok(session.run("true", protect=False))
    assert undo_files(session) == ""
    assert sorted(os.listdir(lab.workspace)) == [".env", "a"]


@pytest.mark.parametrize("cell", [
    "mv a b; echo 2.0 > b; touch -d @1000 b", "rm a; echo 2.0 > b; touch -d @1000 b"])
def test_a_file_with_anothers_inode_size_and_time_is_not_taken_for_it(lab, supervisor, cell):
    on_host(lab, "echo 1.0 > a; touch -d @1000 a")
    session = tracked(supervisor, lab)
    ok(session.run(cell))
    assert undo_files(session) == ""
    assert on_host(lab, "cat *") == "1.0\n"


def test_the_workspaces_own_mode_comes_back(lab, supervisor):
    mode = lab.workspace.stat().st_mode
    session = tracked(supervisor, lab)
    ok(session.run("chmod 777 ."))
    assert undo_files(session) == ""
    assert lab.workspace.stat().st_mode == mode


def test_a_link_in_a_folders_place_is_not_followed(lab, supervisor):
    on_host(lab, "mkdir d ../outside; echo > d/a")
    session = tracked(supervisor, lab)
    ok(session.run("rm d/a"))
    on_host(lab, "rmdir d; ln -s ../outside d")
    assert "d/a" in undo_files(session)
    assert not os.listdir(lab.root / "outside")


def test_an_undo_without_files_names_those_that_stay(lab, supervisor):
    lab.write("a", "1")
    session = tracked(supervisor, lab)
    ok(session.run("echo > b"))
    ok(session.run("rm a"))
    assert guard_text(ok(session.ask("undo")), "files").endswith(": a")
    assert undo_files(session).endswith("undone without files: a")
    assert not os.listdir(lab.workspace)


def test_the_undo_cell_takes_back_unprotected_and_crashed_cells(lab, supervisor):
    session = tracked(supervisor, lab, "python")
    fails(session.run(f"open('a', 'w').close()\n{SEGFAULT}"), "kernel_died")
    ok(session.run("open('b', 'w').close()", protect=False))
    ok(session.run("open('c', 'w').close()"))
    fails(session.run("%undo --file"), "bad_request", "--files")
    reply = session.run("%undo --files 2")
    assert changed(reply) == dict.fromkeys("abc", "deleted") and "and files" in reply["stdout"]


def test_the_kernel_returns_to_a_folder_that_comes_back(lab, supervisor):
    lab.write("d/a", "1")
    session = tracked(supervisor, lab, "python")
    ok(session.run("import os, shutil\nos.chdir('d')"))
    ok(session.run("shutil.rmtree(os.getcwd())"))
    assert undo_files(session) == ""
    assert session.value("os.listdir()") == "['a']"


def test_hard_links_stay_one_file(lab, supervisor, size):
    on_host(lab, "echo old > one; ln one two; ln one ../outside")
    session = tracked(supervisor, lab)
    ok(session.run("echo changed > one"))
    assert undo_files(session) == ""
    assert on_host(lab, "cat one two ../outside; stat -c %h one") == "old\nold\nold\n3\n"


def test_a_write_through_a_new_hard_link_is_undone(lab, supervisor, size):
    lab.write("src/a", "old")
    session = tracked(supervisor, lab)
    assert changed(session.run("cp -al src copy; echo more >> copy/a")) == {
        "copy/a": "added", "src/a": "modified"}
    assert undo_files(session) == ""
    assert on_host(lab, "cat src/a") == "old"


def test_a_hard_link_that_a_person_made_since_keeps_its_contents(lab, supervisor):
    lab.write("a", "old")
    session = tracked(supervisor, lab)
    ok(session.run("echo new > a"))
    on_host(lab, "ln a ../backup")
    assert undo_files(session) == ""
    assert on_host(lab, "cat a ../backup") == "oldnew\n"


@pytest.mark.parametrize("output, cell", [("build/out", ""), ("built", "echo >> source")])
def test_an_output_that_was_out_of_date_still_is(lab, supervisor, output, cell):
    on_host(lab, f"mkdir build; echo 1 > {output}; touch -d yesterday {output}; echo 2 > source")
    session = tracked(supervisor, lab)
    ok(session.run(f"{cell}\ncp source {output}"))
    lab.write("unrelated", "mine")
    assert undo_files(session) == ""
    assert on_host(lab, f"[ source -nt {output} ] && cat {output}") == "1\n"


def test_a_program_that_was_out_of_date_still_is(lab, supervisor):
    on_host(lab, "cp /bin/true program; touch -d yesterday program; echo > source")
    session = tracked(supervisor, lab)
    ok(session.run("cp /bin/false program"))
    lab.write("unrelated", "mine")
    assert undo_files(session) == ""
    on_host(lab, "./program; [ source -nt program ]")


def test_a_build_notices_a_source_that_comes_back(lab, supervisor):
    on_host(lab, "echo old > source; touch -d yesterday source")
    session = tracked(supervisor, lab)
    ok(session.run("echo new > source"))
    on_host(lab, "cp source built")
    assert undo_files(session) == ""
    assert on_host(lab, "[ source -nt built ] && cat source") == "old\n"


@pytest.mark.parametrize("mode", ["delete", "wal"])
@pytest.mark.parametrize("damage", [
    "db.execute('insert into t values (2)')", "os.system('rm data.db*')"])
def test_an_open_database_comes_back_with_its_connection(lab, supervisor, size, mode, damage):
    session = tracked(supervisor, lab, "python")
    ok(session.run("import os, sqlite3\ndb = sqlite3.connect('data.db', isolation_level=None)\n"
                   f"db.execute('pragma journal_mode={mode}')\n"
                   "db.executescript('create table t(n); insert into t values (1)')"))
    ok(session.run(damage))
    lab.write("unrelated", "mine")
    assert undo_files(session) == ""
    branch = fork(session, isolate=True)
    assert guard_text(branch.opened, "files") == ""
    ok(branch.run("db.execute('insert into t values (4)')"))
    ok(session.run("db.execute('insert into t values (3)')"))
    for db in "db", "sqlite3.connect('data.db')":
        assert session.value(f"{db}.execute('select * from t').fetchall()") == "[(1,), (3,)]"


@pytest.mark.parametrize("steps", [1, 2])
def test_a_database_is_not_parted_from_its_log(lab, supervisor, steps):
    on_host(lab, "echo old > a.db")
    session = tracked(supervisor, lab)
    ok(session.run("echo cell > a.db"))
    on_host(lab, "echo mine > a.db-wal")
    if steps == 2:
        ok(session.run("true"))
    assert undo_files(session, steps=steps).endswith("stays changed: a.db")
    assert on_host(lab, "cat a.db") == "cell\n"


def test_a_file_that_is_only_named_like_a_databases_keeps_later_edits(lab, supervisor):
    session = tracked(supervisor, lab)
    ok(session.run("echo cell > clean-shm"))
    on_host(lab, "echo mine >> clean-shm")
    assert undo_files(session).endswith("changed again since: clean-shm")


def test_an_undone_commit_is_undone(lab, supervisor, size):
    on_host(lab, f"git init -q; {COMMIT} first")
    session = tracked(supervisor, lab)
    objects = on_host(lab, "find .git/objects | sort")
    ok(session.run(f"{COMMIT} second; git gc -q"))
    on_host(lab, "touch a; git status")
    assert undo_files(session) == ""
    assert on_host(lab, "git fsck; git status -s; git log --format=%s") == "first\n"
    assert on_host(lab, "find .git/objects | sort") == objects


@pytest.mark.parametrize("steps", [1, 2])
def test_a_persons_new_branch_keeps_the_undone_commit(lab, supervisor, steps):
    on_host(lab, f"git init -q; {COMMIT} first")
    session = tracked(supervisor, lab)
    ok(session.run(f"{COMMIT} second"))
    on_host(lab, "git branch mine")
    if steps == 2:
        ok(session.run("true"))
    assert undo_files(session, steps=steps) == ""
    assert on_host(lab, "git fsck; git status -s; git log --format=%s") == "first\n"
    assert on_host(lab, "git log --format=%s mine") == "second\nfirst\n"


@pytest.mark.parametrize("since", [
    "git checkout -qb mine", "echo > b; git add b", f"{GIT} commit -q --allow-empty -m third"])
def test_a_repository_that_a_person_has_used_since_stays_whole(lab, supervisor, since):
    on_host(lab, f"git init -q; {COMMIT} first")
    session = tracked(supervisor, lab)
    ok(session.run(f"{COMMIT} second"))
    on_host(lab, since)
    repository = contents(lab.workspace / ".git")
    assert undo_files(session).endswith("taken back: .git")
    assert contents(lab.workspace / ".git") == repository
    assert " M a\n" in on_host(lab, "git status -s")


def test_a_new_repository_that_a_person_has_used_stays_whole(lab, supervisor):
    session = tracked(supervisor, lab)
    ok(session.run(f"git init -q; {COMMIT} first"))
    on_host(lab, "git branch mine")
    assert undo_files(session).endswith(": .git")
    assert on_host(lab, "git fsck; git log --format=%s mine") == "first\n"


@pytest.fixture
def frugal(lab):
    """Keeps files of up to 1 MiB."""
    return lab.serve(config="[limits]\nkept_files_mb = 4")


def test_build_folders_and_large_data_leave_room_for_sources(lab, frugal):
    on_host(lab, "mkdir src data node_modules; head -c 2M /dev/urandom > huge\n"
                 "for n in $(seq 150); do echo $n > src/$n; head -c 50K /dev/urandom > data/$n\n"
                 "cp data/$n node_modules; done")
    sources = contents(lab.workspace / "src")
    session = tracked(frugal, lab)
    ok(session.run("rm -r ./*"))
    assert "not kept" in undo_files(session)
    assert contents(lab.workspace / "src") == sources
    assert not (lab.workspace / "huge").exists()


def test_a_file_that_is_rewritten_again_and_again_stays_kept(lab, frugal):
    session = tracked(frugal, lab)
    for _ in range(12):
        before = contents(lab.workspace)
        ok(session.run("head -c 900K /dev/urandom > data"))
    assert undo_files(session) == ""
    assert contents(lab.workspace) == before


@pytest.mark.parametrize("move", ["mv d/huge other", "mv d e", "chmod 600 d/huge"])
def test_a_file_that_is_not_kept_can_be_moved_back(lab, frugal, size, move):
    on_host(lab, "mkdir d; head -c 2M /dev/urandom > d/huge")
    before = contents(lab.workspace)
    session = tracked(frugal, lab)
    ok(session.run(move))
    assert undo_files(session) == ""
    assert contents(lab.workspace) == before


def test_what_may_hold_lost_data_is_not_removed(lab, frugal):
    on_host(lab, "seq 400000 > huge; cp huge other")
    session = tracked(frugal, lab)
    ok(session.run("gzip huge"))
    assert "may hold the data of files that were not kept: huge.gz" in undo_files(session)
    ok(session.run("rm other; echo > small"))
    assert undo_files(session).endswith(": other")
    assert os.listdir(lab.workspace) == ["huge.gz"]


@pytest.mark.parametrize("cell, since, copy", [
    ("cp huge huge.bak; sed -i 1,1000d huge", "", "huge.bak"),
    ("mv huge huge.1; : > huge; gzip huge.1", "", "huge.1.gz"),
    ("gzip -c huge > build/old; rm huge", "", "build/old"),
    ("mv huge huge.old", "echo new > huge", "huge.old"),
    ("gzip huge; rm vast", "", "huge.gz"),
])
def test_the_only_copy_of_a_file_that_was_not_kept_stays(lab, frugal, cell, since, copy):
    on_host(lab, "seq 400000 > huge; truncate -s 1G vast; mkdir build; echo > build/old")
    session = tracked(frugal, lab)
    ok(session.run(cell))
    on_host(lab, since)
    assert undo_files(session).endswith(f"files that were not kept: {copy}")
    assert (lab.workspace / copy).stat().st_size > 500000


def test_a_cell_says_at_once_what_no_undo_brings_back(lab, frugal):
    on_host(lab, "seq 400000 > huge; mkdir .cache; cp huge .cache")
    session = tracked(frugal, lab)
    assert guard_text(session.run("echo >> huge"), "files").endswith(": huge")
    assert ok(session.run("echo >> huge; echo >> .cache/huge"))["guards"] == []
    assert undo_files(session).endswith(": huge, .cache/huge")
    assert (lab.workspace / ".cache/huge").exists()
