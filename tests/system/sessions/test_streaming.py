"""Frames before the response: live output, requests for input, and readers who lag."""
import pytest

import common
from harness import fails, ok, wait_until


@pytest.mark.measures_memory
def test_a_reader_who_stays_behind_costs_little_more_than_its_backlog(supervisor, session):
    cells = []
    for count in range(1, 201):
        cells.append(session.start("print('x' * 849_999)"))
        wait_until(lambda: common.counts(supervisor)["cells"] == count, "the cell ends")
        if len(cells) > 18:
            assert len(ok(session.finish(cells.pop(0)))["stdout"]) == 850_000
    assert supervisor.peak_mib() < 48


@pytest.mark.measures_memory
def test_cells_wait_for_a_reader_who_is_far_behind(supervisor, session):
    cells = [session.start("print('x' * 999_999)") for _ in range(100)]
    watcher = supervisor.connect()
    wait_until(lambda: common.counts(supervisor)["cells"] > 16
               and watcher.sessions()[session.name]["state"] == "idle", "the session pauses")
    assert common.counts(supervisor)["cells"] < 25
    assert [len(ok(session.finish(cell))["stdout"]) for cell in cells] == [1_000_000] * 100
    assert supervisor.peak_mib() < 64


def test_a_named_session_carries_on_when_its_slow_reader_leaves(supervisor):
    session = supervisor.open(session="s")
    for _ in range(30):
        session.start("n = globals().get('n', 0) + 1\nprint('x' * 999_999)", stream=True)
    wait_until(lambda: common.counts(supervisor)["cells"] > 8, "answers pile up")
    session.client.close()
    assert supervisor.open(session="s").value("n") == "30"


def test_an_unnamed_session_keeps_only_its_last_eight_runs(session):
    runs = [ok(session.run("1"))["run"] for _ in range(9)]
    fails(session.ask("attach", run=runs[0]), "unknown_run", runs[0])
    ok(session.ask("attach", run=runs[1]))
