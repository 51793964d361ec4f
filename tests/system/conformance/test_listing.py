"""What `sessions` and `status` say of a session."""
import pytest

from common import ENDLESS, counts
from harness import encode, fails, ok


def listed_right_after(client, request):
    """The sessions, asked for in the same write as the request."""
    requests = [client.request(request, session="a"), client.request("sessions")]
    client.write(b"".join(map(encode, requests)))
    _, listing = (ok(client.response(each["id"])) for each in requests)
    return {row["session"]: row["state"] for row in listing["sessions"]}


def test_the_list_gives_each_state(session):
    ok(session.run("1"))
    row = session.client.sessions()[session.name]
    assert (row["kernel"], row["state"], row["generation"]) == ("python", "idle", 1)
    assert row["rss_kb"] > 1000
    session.start_running(ENDLESS)
    assert session.client.sessions()[session.name]["state"] == "busy"


def test_a_session_that_is_restarting_is_listed_as_starting(client, session):
    assert listed_right_after(client, "restart") == {"a": "starting"}


def test_a_session_that_is_closing_is_not_listed(client, session):
    assert listed_right_after(client, "close") == {}


@pytest.mark.own_supervisor
def test_status_counts_cells_timeouts_and_crashes(supervisor, session):
    ok(session.run("1"))
    fails(session.run(ENDLESS, timeout=0.05), "timeout")
    fails(session.run("import os; os.abort()"), "kernel_died")
    assert counts(supervisor) == {"cells": 3, "timeouts": 1, "crashes": 1, "replaced_frames": 0}


@pytest.mark.own_supervisor
def test_status_counts_a_run_once_however_often_it_is_sent(supervisor, session):
    for _ in range(2):
        fails(session.run(ENDLESS, timeout=0.05, run="once"), "timeout")
    fails(session.ask("attach", run="once"), "timeout")
    assert counts(supervisor) == {"cells": 1, "timeouts": 1, "crashes": 0, "replaced_frames": 0}


def test_status_counts_a_replaced_frame(serve):
    supervisor = serve("--max-output", 100)
    code = "class Big:\n    def _repr_html_(self): return 'x' * 3_000_000\nBig()"
    fails(supervisor.open().run(code), "frame_too_large")
    assert counts(supervisor)["replaced_frames"] == 1
