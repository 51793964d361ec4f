"""What only IPython can do is never silent in the built-in shell."""
import pytest

import pythons
from harness import fails, ok

HOW = "start the session with --ipython, or with `ipython` in open."


@pytest.fixture
def with_ipython(lab):
    return lab.serve(python=pythons.find("newest")).open()


def test_a_cell_that_fails_without_ipython_says_how_to_get_it(with_ipython):
    for code in ("%debug", "%%prun\n1", "%load_ext rich", "%config", "%reset out", "%run -d x",
                 "In", "Out[1]", "_3", "_ii", "get_ipython().events"):
        traceback = fails(with_ipython.run(code), "exception")["error"]["traceback"]
        assert traceback.endswith(f"needs IPython: {HOW}\n"), code
    for code in "Input", "raise NameError", "%cd a b c":
        assert "IPython" not in fails(with_ipython.run(code), "exception")["error"]["traceback"]
    assert with_ipython.value("hasattr(get_ipython(), 'kernel')") == "False"


def test_a_cell_that_can_go_on_is_warned(session):
    pytest.importorskip("matplotlib")
    for code in ("%load_ext autoreload", "%autoreload 2", "%aimport os", "%xmode Plain",
                 "%config Completer.use_jedi = False", "%matplotlib widget"):
        assert ok(session.run(code))["stderr"].count(HOW) == 1, code


def test_a_widget_is_shown_as_text(with_ipython):
    response = ok(with_ipython.run("import ipywidgets\nw = ipywidgets.IntSlider()\ndisplay(w)\nw"))
    assert response["stderr"].count(f"A widget needs IPython: {HOW}") == 2
    assert (response["result"], response["result_data"]) == ("IntSlider(value=0)", None)
    assert [frame["data"] for frame in with_ipython.client.frames] == [
        {"text/plain": "IntSlider(value=0)"}]


def test_an_interpreter_without_ipython_is_named(lab):
    python = pythons.find("oldest")
    fails(lab.serve(python=python).open().run("%debug"), "exception",
          f"needs IPython: install it for {python}, and {HOW}")
