"""`wait` with a cursor gives each piece of a run's output once."""
import re

import pytest

import mcp_hosts
from harness import wait_until
from mcp_hosts import IMAGE, images_of, text_of, with_both_clients

connect, host = mcp_hosts.connect, mcp_hosts.host
pytestmark = pytest.mark.time_limit(300)

GATE = """
import os, sys, time
def gate(name):
    open(name + '.reached', 'w').close()
    while not os.path.exists(name): time.sleep(0.01)
"""
LAST_LINE = re.compile(
    r'(.*)\[(?:the run has ended|[^\n]*; wait with the cursor "(\S+)")\]\n', re.S)
OMITTED = re.compile(r"\n?\.\.\. \((\d+) characters omitted\) \.\.\.\n")


class Waiter:
    def __init__(self, host, code):
        self.host, self.run, self.cursor = host, host.background(GATE + IMAGE + code), "start"

    def next(self, **arguments):
        """A result, with its "text" but for the last line, and its "images"."""
        result = self.host.result(
            self.host.start("wait", run=self.run, cursor=self.cursor, **arguments))
        text, self.cursor = LAST_LINE.fullmatch(text_of(result)).groups()
        return result | {"text": text, "images": images_of(result)}

    def rest(self):
        results = []
        while self.cursor:
            results.append(self.next())
        return results


def reach(lab, gate):
    wait_until((lab.workspace / f"{gate}.reached").exists, f"the run reaches {gate}")


@with_both_clients
def test_each_wait_has_only_what_is_new(lab, host):
    waiter = Waiter(host, """
print('one'); display(image(1, 100), raw=True); gate('a')
print('two'); print('warned', file=sys.stderr); display('shown'); display(image(2, 100), raw=True)
gate('b'); print('three'); 1 / 0""")
    reach(lab, "a")
    first = waiter.next(timeout=0)
    assert (first["text"], first["images"]) == ("one\n", [1])
    cursor = waiter.cursor
    assert text_of(waiter.next(timeout=0.05)) == (
        f'[still running; wait with the cursor "{cursor}"]\n')

    host.abort(host.start("wait", run=waiter.run, cursor=cursor, timeout=600))
    lab.write("a", "")
    reach(lab, "b")
    second = waiter.next(timeout=0)
    assert second["text"] == "two\n[stderr]\nwarned\n[display]\n'shown'\n"
    assert (second["images"], second["isError"]) == ([2], False)

    lab.write("b", "")
    [last] = waiter.rest()
    assert last["text"].startswith("three\n[stderr]\nTraceback") and last["isError"]
    assert not last["images"] and last["text"].endswith(
        "division by zero\n[exit code: 1]\n[files: added a, a.reached, b, b.reached]\n")
    assert host.result(host.start("wait", run=waiter.run, cursor="start"))["content"][0][
        "text"].startswith("one\ntwo\nthree\n")


def test_text_over_the_cap_comes_in_pieces_without_waiting(lab, connect):
    waiter = Waiter(connect("--max-output", "1000", "--no-track-files"), """
print(''.join(f'line {n} é\\n' for n in range(1000)) + '€' * 2500)
from IPython.display import clear_output
clear_output()  # It returns once the supervisor has the text.
gate('a'); 'v' * 900""")
    reach(lab, "a")
    pieces = []
    while "€" not in "".join(pieces):
        pieces.append(waiter.next(timeout=600)["text"])
    lab.write("a", "")
    pieces += [result["text"] for result in waiter.rest()]
    lines = "".join(pieces).splitlines()
    assert lines[:1000] == [f"line {n} é" for n in range(1000)]
    assert "".join(lines[1000:]) == "€" * 2500 + repr("v" * 900)
    assert max(map(len, pieces)) <= 1001 and len(pieces) < 20


def test_the_smallest_cap_still_makes_progress(connect):
    waiter = Waiter(connect("--max-output", "1"), "print('a\\rb€', end=''); display('long')")
    text = "".join(result["text"] for result in waiter.rest())
    assert "b\n€\n[display]" in text and "[a result holds 1 characters; print less" in text


def test_a_progress_bars_old_states_take_no_room(connect):
    waiter = Waiter(connect("--max-output", "1000"), """
for n in range(5000): print(f'\\r\\033[1m{n}\\033[0m of 4999', end='')""")
    assert [result["text"] for result in waiter.rest()] == ["4999 of 4999\n"]


def test_displays_that_do_not_fit_come_in_the_next_result(host):
    results = Waiter(host, """
for n in range(5): display(image(n, 3_000_000), raw=True)
for n in range(5, 40): display(image(n, 100), raw=True)
for n in range(300): display(n)
for n in range(40, 42): display(image(n, 3_000_000), raw=True)
class Figure:
    def __repr__(self): return 'a figure'
    def _repr_mimebundle_(self, **_): return image(42, 3_000_000)
Figure()""").rest()
    assert [number for result in results for number in result["images"]] == list(range(43))
    assert "".join(result["text"] for result in results) == "".join(
        f"[display]\n{n}\n" for n in range(300)) + "a figure\n"


def test_text_past_the_supervisors_cap_is_given_or_counted(lab, connect):
    host = connect("--socket", lab.serve("--max-output", "1000").socket_path)
    waiter = Waiter(host, "print('a' * 1500); gate('a'); print('b' * 50_000); print('end')")
    text = ""
    while text.count("a") < 1500:
        text += waiter.next(timeout=0.2)["text"]
    assert text.replace("\n", "") == "a" * 1500
    lab.write("a", "")
    text, note = "".join(result["text"] for result in waiter.rest()).split("[past the super")
    assert sum(map(int, OMITTED.findall(text))) + text.count("b") == 50_000
    assert text.endswith("b\nend\n") and "write a long log to a file" in note


def test_a_run_that_outgrew_its_journal_still_gives_the_rest(lab, host):
    waiter = Waiter(host, """print('early')
for n in range(10): display(image(n, 3_000_000), raw=True)
print('late')""")
    whole = host.result(host.start("wait", run=waiter.run))
    assert text_of(whole).startswith("early\nlate\n") and images_of(whole) == [8, 9]
    assert "no longer keeps its earlier displays" in text_of(
        host.result(host.start("wait", run=waiter.run)))
    results = waiter.rest()
    assert results[0]["text"].startswith("[the run no longer keeps some earlier output; ")
    assert [number for result in results for number in result["images"]] == list(range(2, 10))
    assert "".join(result["text"] for result in results[1:]) == "late\n"


def test_a_cursor_belongs_to_its_run(host):
    run = host.background("print('once')")
    for cursor in ("0", run, f"{run}1:0:0", f"{run}:0", f"{run}:-1:0", f"{run}:{'9' * 30}:0"):
        assert '"cursor" must be "start"' in host.fails("wait", run=run, cursor=cursor)
    assert "unknown_run" in host.fails("wait", run="python/99", cursor="start")
