"""`cellar run`, `exec`, the REPL and MCP with IPython."""
import nbformat
import pytest
from nbformat import v4

import pythons

STATE = "application/vnd.jupyter.widget-state+json"
WHICH = "import sys; print('IPython' in sys.modules)"


def run(lab, *sources, flags=()):
    cells = list(map(v4.new_code_cell, sources))
    lab.write("in.ipynb", nbformat.writes(v4.new_notebook(cells=cells)))
    done = lab.cellar("run", "in.ipynb", "-o", "-", "--python", pythons.lab(), *flags)
    book = nbformat.reads(done.stdout, 4)
    nbformat.validate(book)
    return done, book


@pytest.mark.parametrize("words, is_on", [
    ("run in.ipynb", True), ("run in.ipynb --no-ipython", False), ("run a.py", False),
    ("run a.py --ipython", True), ("exec -", False), ("exec - --ipython", True),
    ("repl", False), ("repl --ipython", True)])
def test_which_shell_each_command_has(lab, words, is_on):
    lab.write("in.ipynb", nbformat.writes(v4.new_notebook(cells=[v4.new_code_cell(WHICH)])))
    lab.write("a.py", WHICH)
    assert lab.cellar(*words.split(), input=WHICH + "\n").stdout == f"{is_on}\n"


def test_the_flags_are_checked(lab):
    assert lab.cellar("exec", "--ipython", "--no-ipython", "1").returncode == 2
    assert "has no IPython" in lab.cellar("exec", "-k", "bash", "--ipython", "true").stderr
    assert lab.cellar("exec", "-s", "a", "1").returncode == 0
    assert 'without "ipython"' in lab.cellar("exec", "-s", "a", "--ipython", "1").stderr


def test_outputs_are_saved_in_their_order(lab):
    done, book = run(lab, "import matplotlib.pyplot as plt; plt.plot([1])", "len?", "1 / 0")
    plot, page, failure = (cell.outputs for cell in book.cells)
    assert [output.output_type for output in plot][-2:] == ["execute_result", "display_data"]
    assert "Return the number" in page[0].text
    assert [output.ename for output in failure] == ["ZeroDivisionError"]
    assert done.returncode == 1 and "Cell In[3], line 1" in done.stderr


def test_widgets_are_saved_with_their_last_state(lab):
    _, book = run(
        lab, "import ipywidgets as w\nout, image = w.Output(), w.Image(value=b'old')\nout",
        "print('outside')\nwith out:\n    print('gone'); out.clear_output(); print('inside')\n"
        "out.append_stdout('appended')\nimage.value = b'new'; w.Button().close()")
    assert [output.text for output in book.cells[1].outputs] == ["outside\n"]
    models = {model["model_name"]: model for model in book.metadata.widgets[STATE].state.values()}
    assert ["".join(output["text"]) for output in models["OutputModel"].state.outputs] == [
        "inside\n", "appended"]
    assert models["ImageModel"].buffers == [
        {"data": "bmV3", "encoding": "base64", "path": ["value"]}]
    assert "ButtonModel" not in models


def test_an_output_widget_captures_only_its_own_cell(lab):
    _, book = run(lab, "import asyncio, ipywidgets as w\nout = w.Output()\n"
                  "async def hold():\n    with out: await asyncio.sleep(100)\n"
                  "task = asyncio.create_task(hold()); await asyncio.sleep(0)", "print('mine')")
    assert book.cells[1].outputs[0].text == "mine\n"


def test_a_traceback_that_fails_no_cell_is_named(lab):
    lab.write("bad.py", "1 / 0")
    done, _ = run(lab, "1", "%run bad.py")
    assert done.returncode == 0 and "cell 2 has a traceback" in done.stderr


def test_a_terminal_gets_text_in_place_of_what_a_page_draws(lab):
    done = lab.cellar("exec", "--ipython", "--python", pythons.lab(),
                      "from tqdm.auto import tqdm\nfor _ in tqdm('abc'): pass\n"
                      "import plotly.graph_objects as go; go.Figure(go.Bar(y=[1, 2])).show()")
    assert "3/3" in done.stderr and "bar" in done.stdout
