"""How a Python cell fails or exits, and what is reported about any cell."""
import pytest

from harness import fails, ok


def raised(response, name):
    assert fails(response, "exception")["error"]["name"] == name
    assert response["exit_code"] == 1
    assert "cellar_worker" not in response["error"]["traceback"]
    return response["error"]["traceback"]


def test_a_traceback_shows_the_source_of_every_cell_in_it(session):
    ok(session.run("def divide(n):\n    return n / 0"))
    response = session.run("print('before')\nkept = 1\ndivide(kept)\nprint('after')")
    lines = [line for line in raised(response, "ZeroDivisionError").splitlines()
             if line.strip(" ~^")]
    assert lines == [
        "Traceback (most recent call last):",
        '  File "<cell 2>", line 3, in <module>',
        "    divide(kept)",
        '  File "<cell 1>", line 2, in divide',
        "    return n / 0",
        "ZeroDivisionError: division by zero",
    ]
    assert response["error"]["message"] == "division by zero"
    assert (response["stdout"], response["stderr"]) == ("before\n", "")
    assert response["error_lineno"] == 3
    assert session.value("kept") == "1"


def test_error_lineno_is_the_innermost_line_of_this_cell(session):
    expected = {
        "\n\n1 / 0": 3,
        "def f():\n    raise KeyError\nf()": 2,
        "import json\njson.loads('{')": 2,
        "x = 1\neval('\\n\\n\\n(')": 2,
        "x = 1\r\n'\f\u2028'\r\nmissing": 3,
        "import asyncio\nawait asyncio.sleep(0)\nnext(iter([]))": 3,
    }
    assert {code: session.run(code)["error_lineno"] for code in expected} == expected
    assert ok(session.run("1"))["error_lineno"] is None


def test_none_of_a_cell_runs_if_it_does_not_compile(session):
    for line, name in ("x = (1,", "SyntaxError"), ("return 1", "SyntaxError"), (
            "  x = 1", "IndentationError"):
        response = session.run(f"print('ran')\n{line}")
        assert line.strip() in raised(response, name)
        assert (response["stdout"], response["error_lineno"]) == ("", 2)


def test_chained_exceptions_are_shown(session):
    code = "try:\n    {}['key']\nexcept KeyError as error:\n    raise OSError('outer') from error"
    traceback = raised(session.run(code), "OSError")
    assert traceback.index("KeyError: 'key'") < traceback.index("direct cause")


def test_awkward_exceptions_are_reported(session):
    for code, name in [
        ("class Mute(Exception):\n    def __str__(self): 1 / 0\nraise Mute", "Mute"),
        ("raise ValueError", "ValueError"),
        ("raise ValueError('\\ud800\\0')", "ValueError"),
        ("raise GeneratorExit", "GeneratorExit"),
        ("def forever(): forever()\nforever()", "RecursionError"),
        ("import sys\nsys.setrecursionlimit(40)\nforever()", "RecursionError"),
    ]:
        assert name in raised(session.run(code), name)
    assert session.value("sys.getrecursionlimit()") == "40"


def test_warnings_and_inspect_find_a_cells_source(session):
    ok(session.run("class Box:\n    size = 1\ndef old():\n    warnings.warn('gone')"))
    assert ok(session.run("import inspect, warnings\nold()"))["stderr"] == (
        "<cell 1>:4: UserWarning: gone\n  warnings.warn('gone')\n")
    assert session.stdout("print(inspect.getsource(Box))") == "class Box:\n    size = 1\n\n"
    assert session.stdout("print(inspect.getsource(old))").startswith("def old():\n")


def test_sys_exit_ends_the_cell_and_not_the_session(session):
    ok(session.run("import sys\nkept = 1"))
    for code in "sys.exit()", "sys.exit(0)", "exit()":
        assert ok(session.run(f"{code}\nkept = 2"))["exit_code"] == 0
    for code, status in ("sys.exit(3)", 3), ("quit(-1)", 255), ("sys.exit(256)", 1):
        assert fails(session.run(code), "exit_status")["exit_code"] == status
    response = fails(session.run("sys.exit('no good')"), "exit_status")
    assert (response["exit_code"], response["stderr"]) == (1, "no good\n")
    assert (response["generation"], session.value("kept")) == (1, "1")


def test_usage_is_that_of_one_cell(session):
    heavy = ok(session.run("""
import time
block = b'x' * (100 << 20)
del block
end = time.process_time() + 0.2
while time.process_time() < end: pass"""))["usage"]
    light = ok(session.run("pass"))["usage"]
    assert heavy["wall_s"] >= 0.2 and heavy["cpu_s"] >= 0.2
    assert light["cpu_s"] < heavy["cpu_s"] / 2
    assert heavy["peak_rss_kb"] > 100 << 10
    assert 0 < light["peak_rss_kb"] < heavy["peak_rss_kb"] - (50 << 10)


def test_usage_counts_children(session):
    busy = "import time\nwhile time.process_time() < 0.2: pass"
    code = f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {busy!r}])"
    response = ok(session.run(code))
    assert response["usage"]["cpu_s"] >= 0.19
    assert response["guards"] == []


@pytest.mark.parametrize("kind, code, naming", [
    ("threads", "import threading as t\nt.Thread(target=t.Event().wait, name='idler').start()",
     "idler"),
    ("processes", "import subprocess\nchild = subprocess.Popen('cat', stdin=subprocess.PIPE)",
     "1 process"),
    ("figures", "import matplotlib.pyplot as plt\nplt.switch_backend('agg')\nplt.figure()",
     "Figure 1"),
], ids=["threads", "processes", "figures"])
def test_a_guard_names_what_was_left_behind_once(session, kind, code, naming):
    if kind == "figures":
        pytest.importorskip("matplotlib")
    guards = {guard["kind"]: guard["message"] for guard in ok(session.run(code))["guards"]}
    assert naming in guards[kind]
    assert ok(session.run("pass"))["guards"] == []


@pytest.mark.parametrize("switch, enabled", [("enable", "True"), ("disable", "False")])
def test_a_long_cell_leaves_the_collector_as_it_was_even_if_it_is_wrong(session, switch, enabled):
    padding = "x = 1\n" * 1000
    ok(session.run(f"import gc; gc.{switch}()"))
    assert session.value(padding + "gc.isenabled()") == enabled
    assert session.run(padding + "x = = 1")["error_lineno"] == 1001
    assert session.value("gc.isenabled()") == enabled
