"""The history of a session's cells."""
from checkpointing import history
from copying import fork
from harness import ok


def test_history_has_outputs_and_comes_in_pages(session):
    session.run("print('out'); 6 * 7")
    session.run("hidden = 1", silent=True)
    session.run("1 / 0")
    for number in range(3):
        ok(session.run(f"#{number}" + "x" * 600_000))
    page = ok(session.ask("history"))
    first, second, third = page["cells"]
    assert (first["stdout"], first["result"]) == ("out\n", "42")
    assert (second["error"]["name"], third["code"][:2]) == ("ZeroDivisionError", "#0")
    last = ok(session.ask("history", **{"from": page["next"] + 1}))
    assert ([cell["code"][:2] for cell in last["cells"]], last["next"]) == (["#2"], None)


def test_history_survives_a_restart_and_a_fork_gets_its_own(session):
    ok(session.run("'before'"))
    ok(session.ask("restart"))
    child = fork(session)
    ok(child.run("'child'"))
    ok(session.run("'parent'"))
    assert history(session) == ["'before'", "'parent'"]
    assert history(child) == ["'before'", "'child'"]
