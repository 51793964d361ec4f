"""IPython's syntax in Python sessions, without IPython."""
import importlib.util
import json
import re
import zipfile

import pytest

from harness import fails, ok

DURATION = r"[\d.]+ [mµn]?s"


def refused(session, code, saying):
    response = session.run(code)
    fails(response, "exception", saying)
    assert response["error"]["name"] == "UsageError"


def test_python_that_looks_like_a_magic_is_python(session):
    code = """!true
a = (7
     % 4, 1
     != 2)
b = 7 \\
%4
c = '''
!kept ' "
%kept?
'''  # it's (
d = 'x = !y'
a, b, c, d"""
    assert session.value(code) == repr(((3, True), 3, "\n!kept ' \"\n%kept?\n", "x = !y"))
    for wrong in "1 +", "x = 5 ?", "% 3", "f(a = !b)", "'''\n!x", "cd = = 1":
        assert session.run(wrong)["error"]["name"] == "SyntaxError", wrong


def test_commands(session):
    ok(session.run("name, n = 'wörld', [2]"))
    for code, printed in {
        "!echo {name} $name {n[0] + 1:02} '$name' {{x}}": "wörld wörld 03 $name {x}\n",
        "!echo a b | awk '{print $2}'": "b\n",
        "!word=its; echo $word": "its\n",
        "!echo one \\\n two\r\nprint(3)": "one two\n3\n",
        "!echo it\\'s\n!echo \\(": "it's\n(\n",
        "def f(own):\n    !echo {own}\nfor i in 1, 2:\n    print(i)\n    f(-i)": "1\n-1\n2\n-2\n",
        "!exit 3\nprint(_exit_code)": "3\n",
        "  !echo pasted\n  print(1)": "pasted\n1\n",
        ">>> for i in [1]:\n...     print(i)": "1\n",
        "get_ipython().system('echo exported')": "exported\n",
    }.items():
        assert session.stdout(code) == printed, code
    assert session.value("x = !printf 'a 1\\nb 2'\nx, x.s, x.grep('B'), x.fields(1)") \
        == "(['a 1', 'b 2'], 'a 1 b 2', ['b 2'], ['1', '2'])"
    assert session.value("d = {}\nd['k'], _e = !echo a; echo b >&2\nd, _e") == "({'k': 'a'}, 'b')"


def test_magics_do_not_depend_on_the_name_get_ipython(session):
    for code in ("get_ipython = None\n!echo a", "%%time\n!echo a", "class A:\n    !echo a",
                 "def f(get_ipython):\n    !echo a\nf(1)", "del get_ipython\n!echo a"):
        assert session.stdout(code).startswith("a\n"), code


def test_a_command_can_be_interrupted(session):
    request = session.start("kept = 1\n!echo; sleep 1000\nkept = 2", stream=True)
    assert session.client.frame(request)["type"] == "stream"
    ok(session.ask("interrupt"))
    fails(session.finish(request), "interrupted")
    assert session.value("kept") == "1"


@pytest.mark.parametrize("code, line, source", [
    ("!true\n\n1 / 0", 3, "1 / 0"),
    ("x = 1\n%time 1 / 0", 2, "1 / 0"),
    ("\n%%time\nx = 1\n1 / 0", 4, "1 / 0"),
    ("%%capture\n%%time\n!true\n1 / 0", 4, "1 / 0"),
    ("%%time\nx = 1\n1 +", 3, "1 +"),
    ("!true\n1 +", 2, "1 +"),
])
def test_errors_point_at_what_was_written(session, code, line, source):
    response = session.run(code)
    traceback = response["error"]["traceback"]
    assert response["error_lineno"] == line and f"    {source}\n" in traceback
    assert "get_ipython" not in traceback and "cellar_worker" not in traceback


def test_mistakes_are_named(session):
    refused(session, "%nonesuch 1", "there is no magic %nonesuch")
    refused(session, "%tiemit 1", "did you mean %timeit?")
    refused(session, "%bash", "did you mean %%bash?")
    refused(session, "# why\n%%time\n1", "first line")
    refused(session, "%%writefile\nx", "name one file")
    refused(session, "%run -z x", "-z")
    refused(session, "%run 'x", "quotation")
    refused(session, "%env ABSENT", "ABSENT is not set")
    refused(session, "%load_ext cython", "needs IPython")
    refused(session, "x = 1\n%undo", "only line")
    assert "no effect" in ok(session.run("%load_ext autoreload\n%autoreload 2"))["stderr"]


def test_timing(session):
    response = ok(session.run("%%time\nimport asyncio\nx = await asyncio.sleep(0, 5)\nx + 1"))
    assert response["result"] == "6"
    assert re.fullmatch(f"CPU times: user {DURATION}, sys: {DURATION}, total: {DURATION}\n"
                        f"Wall time: {DURATION}\n", response["stdout"])
    assert session.value("def f(a):\n    b = %time a * x\n    return b\nf(2)") == "10"
    assert session.value("%time x;") is None
    assert re.fullmatch(
        rf"{DURATION} ± {DURATION} per loop \(mean ± std. dev. of 2 runs, 1,000 loops each\)\n",
        session.stdout("calls = []\n%timeit -n 1000 -r2 calls.append(x)"))
    assert session.value("len(calls)") == "2000"
    assert session.stdout("%%timeit -q -n2 -r1 word = 'w'\nprint(word)") == "w\nw\n"
    assert session.value("import time\nt = %timeit -oq -r1 time.sleep(0.2)\nt.loops") == "1"


def test_folders_and_environment(lab, session):
    (lab.workspace / "a b").mkdir()
    for code in "%cd a b", "%cd 'a b'", "cd a\\ b":
        assert session.stdout(code) == f"{lab.workspace}/a b\n"
        assert session.value("%cd -q -\n%pwd") == repr(str(lab.workspace))
    fails(session.run("%cd absent"), "exception", "absent")
    assert session.stdout("%env A=b c=d\n%env MY_TOKEN t\n!echo $A") \
        == "env: A=b c=d\nenv: MY_TOKEN=t\nb c=d\n"
    assert session.value("every = %env\none = %env MY_TOKEN\nevery['MY_TOKEN'], one") \
        == "('<hidden>', 't')"


def test_writing_and_running_files(lab, session):
    script = "import sys\nprint(__name__, sys.argv, 'mine' in dir())\nmade = '''\n!{é}'''\n"
    assert session.stdout(f"%%writefile 's 1.py'\n{script}") == "Writing s 1.py\n"
    assert session.stdout("%%writefile -a 's 1.py'\nsys.exit()") == "Appending to s 1.py\n"
    assert (lab.workspace / "s 1.py").read_text() == script + "sys.exit()\n"
    assert session.stdout("mine = 1\n%run 's 1' -x {mine}\n%run -i 's 1.py'") \
        == "__main__ ['s 1.py', '-x', '1'] False\n__main__ ['s 1.py'] True\n"
    assert session.value("made, sys.argv, '__file__' in dir()") == repr(("\n!{é}", [""], False))
    lab.write("n.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": ["!echo $mine"]}]}))
    assert session.stdout("%run n.ipynb") == "1\n"


def test_scripts(session):
    assert session.stdout("%%bash -s one\nfor w in $1 {a,b}; do\n  echo $w\ndone") == "one\na\nb\n"
    response = session.run("%%bash\necho oh >&2\nexit 4")
    assert (response["error"]["name"], response["stderr"]) == ("CalledProcessError", "oh\n")
    assert session.stdout("%%sh --out kept --no-raise-error\necho a; false") == ""
    assert session.value("kept") == "'a\\n'"


def test_capture(session):
    response = ok(session.run("%%capture c\nprint(1)\n!echo 2; echo 3 >&2\ndisplay(4)\n5"))
    assert (response["stdout"], response["stderr"], response["result"]) == ("", "", None)
    assert session.client.frames == []
    assert session.value("c.stdout, c.stderr") == repr(("1\n2\n", "3\n"))
    assert session.stdout("c.show()") == "1\n2\n"
    assert [frame["data"]["text/plain"] for frame in session.client.frames] == ["4", "5"]
    fails(session.run("%%capture c\nprint(6)\n1 / 0"), "exception")
    assert session.stdout("print(c.stdout, end='')") == "6\n"


def test_names_and_help(session):
    assert session.stdout("%who") == "Interactive namespace is empty.\n"
    ok(session.run("b = 1\ndef a(x=2):\n    'Does a.'\n    return 77"))
    assert session.stdout("%who\n%who int") == "a\t b\t \nb\t \n"
    assert [row["name"] for row in ok(session.ask("inspect"))["variables"]] == ["b", "a"]
    brief = session.stdout("a?")
    assert "a(x=2)" in brief and "Does a." in brief and "77" not in brief
    assert "return 77" in session.stdout("??a")
    assert session.stdout("absent?\nstr.*find?") \
        == "Object `absent` not found.\nstr.find\nstr.rfind\n"
    assert "-n LOOPS" in session.stdout("%timeit?")
    assert session.value("%reset -f\n%who_ls") == "[]"


def test_editors_know_magics(session):
    for code, status in {"!ls": "complete", "len?": "complete", "%%time\n1": "incomplete",
                         "%%time\n1\n": "complete", "!echo \\": "incomplete",
                         "if 1:\n    !ls": "incomplete", "if 1:\n    !ls\n": "complete",
                         "!ls\n1 1": "invalid"}.items():
        assert ok(session.ask("is_complete", code=code))["status"] == status, code
    assert ok(session.ask("complete", code="%%ti", cursor=4))["matches"] == ["%%time", "%%timeit"]


@pytest.mark.skipif(not importlib.util.find_spec("pip"), reason="pip is missing")
def test_pip_installs_into_the_sessions_home(lab, session):
    with zipfile.ZipFile(lab.workspace / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    assert session.value("%pip install -q --no-index tiny-*.whl\nimport os, tiny\n"
                         "tiny.__file__.startswith(os.environ['HOME'])") == "True"


@pytest.mark.skipif(not importlib.util.find_spec("pip"), reason="pip is missing")
def test_a_failed_install_fails_the_cell(session):
    for line in "%pip install --no-index absent", "%pip install --no-index absent | cat":
        response = fails(session.run(f"{line}\nprint('went on')"), "exception", "status 1")
        assert response["error"]["name"] == "CalledProcessError"
        assert "No matching distribution" in response["stderr"]
        assert "went on" not in response["stdout"]
    # Neither a filter's status nor the answer to a question is a failure.
    ok(session.run("%pip install --no-index pip | grep absent  # a comment"))
    assert session.value("%pip show absent\n_exit_code") == "1"
    for line in "%conda install absent", "%uv pip install absent":
        refused(session, line, "there is no magic")


def test_undo_is_a_cell_for_any_client(client):
    session = client.open(protect=True)
    requests = [session.start(code) for code in ("x = 1", "x = 2", "x = 3", "%undo", "\n%undo \n")]
    for request in requests:
        response = ok(session.finish(request))
    assert (response["exit_code"], response["undone"], response["generation"]) == (0, ["x = 2"], 1)
    assert ok(session.run("x", protect=False))["result"] == "1"
    ok(session.run("%undo"))
    response = session.run("%undo")
    fails(response, "not_found", "nothing to undo")
    assert response["exit_code"] == 1
    assert session.value("'x' in dir()") == "False"
