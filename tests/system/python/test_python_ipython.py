"""Cells and libraries that import IPython, or make a shell of it, leave the session as it was."""
import sys

import pytest

import pythons
from harness import fails, ok

PRELUDE = """
import builtins, pickle, sys, IPython
class Mine: pass
def state():
    return sys.modules['__main__'], dict(vars(builtins)), hasattr(sys, 'ps1'), sys.displayhook
before = state()
"""


@pytest.fixture(params=["own", "newest"])
def python(request):
    """Debian has IPython 8, and conda IPython 9."""
    if request.param == "own":
        pytest.importorskip("IPython")
        return sys.executable
    return pythons.find(request.param)


def prepared(lab, python):
    lab.write("library.py", "import IPython\ndef shell(): return IPython.get_ipython()")
    session = lab.serve(python=python).open(workspace=str(lab.workspace))
    ok(session.run(PRELUDE))
    return session


def is_as_before(session):
    assert session.value("state() == before") == "True"
    assert session.value("pickle.loads(pickle.dumps(Mine))") == "__main__.Mine"
    assert session.value("import library\nlibrary.shell()") is None
    assert session.stdout("!echo a\nget_ipython().system('echo b')\ndisplay(1)") == "a\nb\n"
    assert [frame["data"] for frame in session.client.frames] == [{"text/plain": "1"}]


def test_the_imported_get_ipython_gives_cells_their_shell(lab, python):
    session = prepared(lab, python)
    assert session.stdout("from IPython import get_ipython\nget_ipython().system('echo a')\n"
                          "!echo b") == "a\nb\n"
    is_as_before(session)
    script = lab.write("script.py", "from IPython import get_ipython\nprint(get_ipython())")
    assert lab.cellar("run", "--python", python, script).stdout == "None\n"


@pytest.mark.parametrize("code, printed", [
    ("IPython.InteractiveShell.instance().run_cell('import library; print(library.shell())')",
     "InteractiveShell object"),
    ("IPython.embed()", "42"),
])
def test_a_shell_works_and_takes_nothing_over(lab, python, code, printed):
    session = prepared(lab, python)
    lines = iter(["6 * 7", "exit"])

    def answer(frame):
        if frame["type"] == "input_request":
            session.client.write(
                {"type": "input_response", "call": frame["call"], "text": next(lines)})

    response = ok(session.run(code, answer, stdin=True))
    assert printed in response["stdout"] and response["guards"] == []
    is_as_before(session)


def test_an_output_widget(lab):
    session = prepared(lab, pythons.find("newest"))
    assert session.value("import ipywidgets\nout = ipywidgets.Output()\n"
                         "out.append_display_data(IPython.display.HTML('<i>a</i>'))\n"
                         "out.outputs[0]['data']['text/html']") == "'<i>a</i>'"
    is_as_before(session)
    # If it finds a shell, it swallows the exception.
    fails(session.run("with out: 1 / 0"), "exception", "division by zero")
