"""inspect, complete, describe and is_complete."""
from common import ENDLESS
from harness import fails, ok


def test_queries_take_their_turn_and_see_the_variables(client, session):
    sent = [session.start("answer = 42"), client.send("inspect", session="a"),
            client.send("complete", session="a", code="'é'; answ + 1", cursor=9),
            client.send("describe", session="a", code="answer")]
    _, listed, completed, described = responses = [ok(client.read()) for _ in sent]
    assert [response["id"] for response in responses] == sent
    assert listed["variables"] == [{"name": "answer", "type": "int", "preview": "42"}]
    assert (completed["matches"], completed["start"], completed["end"]) == (["answer"], 5, 9)
    assert "int" in described["text"]
    assert len(ok(session.ask("history"))["cells"]) == len(ok(session.ask("runs"))["runs"]) == 1


def test_is_complete_does_not_wait_for_a_running_cell(session):
    cell = session.start_running(ENDLESS)
    for code, status in [("x = 1", "complete"), ("if x:", "incomplete"), ("1 +* 2", "invalid")]:
        assert ok(session.ask("is_complete", code=code))["status"] == status
    assert list(session.client.sessions()) == [session.name]
    ok(session.ask("close"))
    fails(session.finish(cell), "aborted")
