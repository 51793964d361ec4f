"""Calls from a cell to its client."""
import pytest

from harness import fails, ok, wait_until

NAMES = ["lookup", "twice"]


@pytest.fixture
def hosted(client):
    return client.open(session="hosted", host_functions=NAMES)


def answer(session, call, **fields):
    session.client.write({"type": "host_response", "call": call["call"], **fields})


def answering(session, function):
    return lambda call: answer(session, call, result=function(*call["args"], **call["kwargs"]))


def raises(response, saying):
    assert fails(response, "exception", saying)["error"]["name"] == "HostError"


def test_values_cross_exactly_both_ways(hosted):
    value = {"n": -2**200, "s": "a\0中😀\ud800", "f": 0.1, "l": [None, True, {}], "": 1e308}
    code = f"v = {value!r}\nawait lookup(v) == v == host.lookup(x=v)"
    assert ok(hosted.run(code, answering(hosted, lambda x: x)))["result"] == "True"
    assert [call["args"] or [call["kwargs"]["x"]] for call in hosted.client.frames] == [[value]] * 2


def test_a_result_may_have_more_values_than_a_request(hosted):
    on_call = answering(hosted, lambda: list(range(300_000)))
    assert ok(hosted.run("sum(host.lookup())", on_call))["result"] == str(sum(range(300_000)))


def test_calls_overlap_and_more_than_the_limit_wait_their_turn(hosted):
    cell = hosted.start("import asyncio\nsum(await asyncio.gather(*map(twice, range(600))))")
    for call in reversed([hosted.client.frame(cell) for _ in range(150)]):
        answer(hosted, call, result=call["args"][0] * 2)
    response = hosted.finish(cell, answering(hosted, lambda n: n * 2))
    assert ok(response)["result"] == str(599 * 600)


def test_threads_each_get_their_own_answer(hosted):
    code = ("from concurrent.futures import ThreadPoolExecutor\n"
            "list(ThreadPoolExecutor(8).map(host.twice, range(64))) == list(range(0, 128, 2))")
    assert ok(hosted.run(code, answering(hosted, lambda n: n * 2)))["result"] == "True"


def test_an_error_is_raised_in_the_cell(hosted):
    raises(hosted.run("await lookup()", lambda call: answer(hosted, call, error="down")), "down")


def test_an_error_may_have_no_text(hosted):
    code = "try: host.lookup()\nexcept HostError as e: print(e.args)"
    assert hosted.run(code, lambda call: answer(hosted, call, error=""))["stdout"] == "('',)\n"


@pytest.mark.parametrize("ending", ["interrupt", "restart", "close"])
def test_a_call_ends_with_its_cell(hosted, ending):
    cell = hosted.start("import asyncio\nawait asyncio.gather(lookup(), lookup())")
    calls = [hosted.client.frame(cell) for _ in range(2)]
    ok(hosted.ask(ending))
    fails(hosted.finish(cell), "interrupted" if ending == "interrupt" else "aborted")
    for call in calls:
        answer(hosted, call, result="late")
    assert hosted.client.open(session="hosted").value("1") == "1"


UNSENDABLE = [
    ("host.lokup()", 'did you mean "lookup"'),
    ("host.lookup(float('nan'))", "cannot be sent"),
    ("host.lookup(object())", "no form for object"),
    ("host.lookup('x' * 21_000_000)", "over the frame cap"),
    ("v = []\nfor _ in range(300): v = [v]\nhost.lookup(v)", "200"),
]


def test_a_call_that_cannot_be_made_is_not_sent(hosted):
    for code, saying in UNSENDABLE:
        raises(hosted.run(code), saying)
        assert hosted.client.frames == []


def test_a_bad_answer_fails_the_call(hosted):
    for fields in {"result": "x" * 21_000_000}, {"error": 5}, {"reslut": 1}:
        raises(hosted.run("host.lookup()", lambda call: answer(hosted, call, **fields)), "answer")


@pytest.mark.parametrize("call", ["host.lookup()", "await lookup()"])
def test_a_timeout_ends_the_wait_and_a_late_answer_is_dropped(hosted, call):
    ok(hosted.run("import asyncio, json"))
    fails(hosted.run(call, timeout=0.5), "timeout")
    answer(hosted, hosted.client.frames[0], result="late")
    assert ok(hosted.run(call, answering(hosted, lambda: "new")))["result"] == "'new'"


def test_a_client_that_goes_away_fails_the_call(supervisor, hosted):
    cell = hosted.start("try: host.lookup()\nexcept HostError: outcome = 'failed'")
    hosted.client.frame(cell)
    hosted.client.close()
    assert supervisor.open(session="hosted").value("outcome") == "'failed'"


def test_they_survive_a_restart_and_pass_to_a_fork(hosted):
    ok(hosted.ask("restart"))
    fork = type(hosted)(hosted.client, ok(hosted.ask("fork")))
    assert ok(fork.run("await twice(4)", answering(fork, lambda n: n * 2)))["result"] == "8"


def test_between_cells_a_call_fails(lab, client):
    session = client.open(host_functions=NAMES, workspace=str(lab.workspace))
    ok(session.run("import os, threading, time\n"
                   "def late():\n"
                   "    while not os.path.exists('go'): time.sleep(0.005)\n"
                   "    try: host.lookup()\n"
                   "    except HostError as e: os.mkdir(str(e))\n"
                   "threading.Thread(target=late).start()"))
    lab.write("go", "")
    wait_until((lab.workspace / "no cell is running").exists, "the call fails")


def test_a_shell_cell_calls_them(client):
    session = client.open(kernel="bash", host_functions=NAMES)
    echo = answering(session, lambda *args, **kwargs: [args, kwargs])
    code = "host lookup '[1, 2]'; x=$(host lookup '{\"k\": \"中\"}'); echo $x; host lookup 7 | cat"
    assert ok(session.run(code, echo))["stdout"] == '[[1,2],{}]\n[[],{"k":"中"}]\n[[7],{}]\n'
    assert "no host function" in fails(session.run("host absent"), "exit_status")["stderr"]
    assert fails(session.run("host lookup '[1'"), "exit_status")["stderr"]
    fails(session.run("host lookup", timeout=0.3), "timeout")
    assert ok(session.run(":"))["generation"] == 1


def test_names_are_checked(client):
    for names in "lookup", [1], ["a-b"], ["1a"], ["class"], ["host"], [""]:
        fails(client.ask("open", host_functions=names), "bad_request", "host_functions")
