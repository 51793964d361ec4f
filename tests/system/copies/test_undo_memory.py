"""The older steps of undo give way to their budget, to memory_mb and to the machine."""
import os
import signal

import pytest

import common
import processes
from copying import (
    await_copies, await_file, await_precopy, background, filling, parked, restore, snapshot)
from harness import fails, ok

MIB = 1 << 20
WAIT_FOR_GO = ("import os, time\nopen('begun', 'w').close()\n"
               "while not os.path.exists('go'): time.sleep(0.005)\n")
REWRITE = "block[::4096] = bytes([block[0] + 1]) * (len(block) // 4096)"


@pytest.fixture
def budgeted(lab, client):
    """Its budget is 150 MiB."""
    return client.open(workspace=str(lab.workspace), protect=True, memory_mb=600)


def run_all(session, *cells):
    for code in cells:
        ok(session.run(code))


def assert_steps(session, count, cause):
    message = fails(session.ask("undo", steps=64), "not_found", cause)["error"]["message"]
    assert f"only {count} of" in message


@pytest.mark.measures_memory
class TestBudget:
    def test_steps_that_share_their_memory_are_all_kept(self, budgeted):
        run_all(budgeted, filling(200), *["x = 1", "sum(range(10**6))"] * 5)
        assert_steps(budgeted, 8, "undo_steps is 8")

    def test_freed_temporaries_cost_nothing(self, budgeted):
        run_all(budgeted, filling(100), *[filling(100, "scratch") + "del scratch"] * 8)
        assert_steps(budgeted, 8, "undo_steps is 8")

    def test_rewritten_memory_is_counted(self, supervisor, budgeted):
        run_all(budgeted, filling(60), *[REWRITE] * 5)
        assert_steps(budgeted, 3, "memory budget of 150 MiB")
        await_precopy(supervisor, 3)
        ok(budgeted.ask("undo", steps=3))
        assert budgeted.value("block[0] - ord('x')") == "2"

    @pytest.mark.parametrize("deletion", ["del block", "del block; sum(range(10**6))"])
    def test_deleted_memory_is_freed_though_several_steps_share_it(
            self, supervisor, budgeted, deletion):
        run_all(budgeted, filling(200), "x = 1", "x = 2", deletion, "x = 3")
        await_precopy(supervisor, 1)
        assert sum(processes.status_kib(pid, "RssAnon") for pid in parked(supervisor)) < 50 * 1024
        ok(budgeted.ask("undo"))
        fails(budgeted.ask("undo"), "not_found", "undo a cell before running the next")

    def test_the_newest_step_is_kept_whatever_it_holds(self, budgeted):
        run_all(budgeted, filling(200), "del block")
        ok(budgeted.ask("undo"))
        assert budgeted.value("len(block) >> 20") == "200"

    def test_huge_pages_are_counted(self, client):
        session = client.open(protect=True)
        run_all(session, "import numpy; a = numpy.ones(40_000_000)", *["a = a + 1"] * 4)
        assert_steps(session, 2, "memory budget of 512 MiB")

    @pytest.mark.parametrize("copy", [snapshot, lambda session: background(session, WAIT_FOR_GO)])
    def test_another_copy_in_between_hides_nothing(self, budgeted, copy):
        run_all(budgeted, filling(160), REWRITE)
        copy(budgeted)
        run_all(budgeted, "x = 1")
        assert_steps(budgeted, 1, "memory budget")

    def test_what_is_counted_goes_back_with_an_undo(self, budgeted):
        run_all(budgeted, filling(100), REWRITE, "x = 1", REWRITE)
        ok(budgeted.ask("undo"))
        run_all(budgeted, "x = 2", "x = 3")
        assert_steps(budgeted, 5, "session's start")
        run_all(budgeted, REWRITE, "x = 4")
        assert_steps(budgeted, 5, "memory budget")

    def test_a_restore_leaves_the_steps_alone_with_their_memory(self, budgeted):
        empty = snapshot(budgeted)
        run_all(budgeted, filling(200), "x = 1")
        restore(budgeted, empty)
        run_all(budgeted, "x = 2")
        assert_steps(budgeted, 1, "memory budget")


@pytest.mark.measures_memory
class TestMemoryLimit:
    @pytest.fixture
    def crowded(self, budgeted):
        """An older step holds 140 MiB, so that 500 more fit only without it."""
        run_all(budgeted, filling(140), "del block")
        return budgeted

    def test_older_steps_go_in_the_middle_of_a_cell(self, lab, supervisor, crowded):
        cell = crowded.start(filling(500) + WAIT_FOR_GO)
        await_file(lab, "begun")
        await_copies(supervisor, 1)
        lab.write("go", "")
        assert ok(crowded.finish(cell))["recovered"] is False
        assert_steps(crowded, 1, "memory_mb of 600")

    def test_they_go_for_a_background_run(self, crowded):
        run_all(crowded, "x = 1")
        ok(crowded.ask("attach", run=background(crowded, filling(500))))
        assert_steps(crowded, 1, "memory_mb of 600")

    def test_a_cell_that_is_too_large_even_without_them_still_fails(self, crowded):
        assert fails(crowded.run(filling(610)), "out_of_memory")["recovered"] is True
        assert crowded.value("'block' in globals()") == "False"

    def test_a_cell_that_is_killed_for_its_copy_fits_with_the_advice(self, budgeted):
        run_all(budgeted, filling(350))
        fails(budgeted.run(REWRITE + "; import time; time.sleep(30)"), "out_of_memory",
              "--no-protect")
        ok(budgeted.run(REWRITE, protect=False))
        assert budgeted.value("block[0] - ord('x')") == "1"


def test_older_steps_go_when_the_machine_is_short(lab):
    # The supervisor alone sees this folder in place of the machine's cgroups.
    cgroups = lab.root / "cgroups"
    (cgroups / "memory").mkdir(parents=True)
    enter = ["unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-c",
             'mount --bind "$0" /sys/fs/cgroup && exec "$@"', cgroups]
    if lab.run(*enter, "true").returncode != 0:
        pytest.skip("this user cannot mount in a namespace")
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        (cgroups / name).write_text(f"{1024 * MIB}\n")
    supervisor = lab.serve("--sandbox", "off", through=enter)
    session = supervisor.open(workspace=str(lab.workspace), protect=True)
    run_all(session, "x = 1", "x = 2")
    cell = session.start(WAIT_FOR_GO)
    await_file(lab, "begun")
    await_copies(supervisor, 3)

    for name in ("memory.current", "memory/memory.usage_in_bytes"):
        (cgroups / name).write_text(f"{1000 * MIB}\n")
    await_copies(supervisor, 1)
    lab.write("go", "")
    ok(session.finish(cell))
    assert_steps(session, 1, "machine ran short")


def test_only_older_steps_are_first_for_the_oom_killer(supervisor, client):
    session = client.open(protect=True)
    usual = processes.oom_score_adj(common.pid_of(session))
    run_all(session, "x = 1", "x = 2", "x = 3", "x = 4")
    await_precopy(supervisor, 4)
    assert list(map(processes.oom_score_adj, parked(supervisor))) == [1000] * 3 + [usual, 1000]
    for steps in (2, 1):
        ok(session.ask("undo", steps=steps))
        reply = session.run("int(open('/proc/self/oom_score_adj').read())", protect=False)
        assert ok(reply)["result"] == str(usual)


def test_a_step_that_is_killed_costs_only_itself_and_older_ones(supervisor, client):
    session = client.open(protect=True)
    run_all(session, *(f"x = {n}" for n in range(5)))
    await_precopy(supervisor, 5)
    os.kill(parked(supervisor)[2], signal.SIGKILL)
    await_precopy(supervisor, 2)
    assert_steps(session, 2, "was killed")
    ok(session.ask("undo", steps=2))
    assert session.value("x") == "2"
