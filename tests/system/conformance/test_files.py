"""Tracked files and isolated forks, wherever the session is."""
import pytest

from copying import fork
from harness import fails, ok
from tracking import BALLAST, changed, undo_files


def test_a_cells_files_are_listed_and_undone(client):
    session = client.open(kernel="bash", track_files=True, protect=True)
    assert session.opened["track_files"]
    assert changed(session.run("echo 1 > a")) == {"a": "added"}
    assert changed(session.run("mv a b")) == {"a": "deleted", "b": "added"}
    assert undo_files(session) == ""
    assert ok(session.ask("changes", patch=True))["patch"].endswith("b/a\n@@ -0,0 +1,1 @@\n+1\n")


def test_an_isolated_fork_is_merged_with_its_taint(client):
    parent = client.open(kernel="bash")
    ok(parent.run(f"{BALLAST}; echo 1 > /tmp/a; n=1"))
    one, other = fork(parent, isolate=True, name="one"), fork(parent, isolate=True)
    assert one.stdout("echo $n | tee /tmp/a > ballast/2; cat /tmp/a") == "1\n"
    ok(other.run("echo other | tee /tmp/a > ballast/2"))
    client.open(session="one", taint="secret")
    assert changed(one.ask("merge")) == {"ballast/2": "modified"}
    fails(other.ask("merge"), "conflict", "ballast/2")
    assert parent.stdout("cat /tmp/a ballast/2") == "1\n1\n"
    assert client.open(session=parent.name).opened["taint"] == "secret"
    for session in one, other:
        ok(session.ask("close"))


@pytest.mark.own_supervisor
@pytest.mark.kinds("durable")
def test_all_outlasts_the_supervisor(lab, serve):
    first = serve()
    parent = first.open(session="a", kernel="bash", workspace=str(lab.workspace), track_files=True,
                        protect=True)
    ok(parent.run("echo 1 > a"))
    ok(fork(parent, isolate=True, name="b").run("echo 2 > b"))
    assert first.stop() == 0
    client = serve().connect()
    assert changed(client.open(session="b").ask("merge")) == {"b": "added"}
    assert undo_files(client.open(session="a")).endswith(": b")
    assert [path.name for path in lab.workspace.iterdir()] == ["b"]
