"""Rich output from Python: display(), figures, and the libraries that look for a notebook."""
import base64
import importlib.util
import json
import pathlib

import pytest

from harness import fails, ok

PNG = b"\x89PNG"
PLOT = "import matplotlib.pyplot as plt\nplt.plot([1, 2]);"
WITHOUT_IPYTHON = "import sys\nsys.modules['IPython'] = sys.modules['matplotlib_inline'] = None\n"
RICH = """
class Rich:
    def __repr__(self): return 'rich'
    def _repr_html_(self): return '<b>rich</b>'
    def _repr_png_(self): return b'\\0\\xff', {'width': 3}
"""


def needs(module):
    return pytest.mark.skipif(not importlib.util.find_spec(module), reason=f"{module} is missing")


def shown(session, code):
    """The frames of a cell that succeeds, without their numbers."""
    ok(session.run(code))
    return [{key: value for key, value in frame.items() if key not in ("id", "seq")}
            for frame in session.client.frames]


def figures(session):
    images = [base64.b64decode(frame["data"]["image/png"]) for frame in session.client.frames]
    assert all(image.startswith(PNG) for image in images)
    return len(images)


def test_display_sends_every_form(session):
    assert shown(session, RICH + "display(Rich(), metadata={'image/png': {'height': 4}})") == [{
        "type": "display", "metadata": {"image/png": {"width": 3, "height": 4}},
        "data": {"text/plain": "rich", "text/html": "<b>rich</b>", "image/png": "AP8="}}]
    frames = shown(session, "display(Rich(), include=['text/html'])\n"
                            "display({'a/b': 'c'}, raw=True)\ndisplay('é\\0', None)")
    assert [frame["data"] for frame in frames] == [
        {"text/html": "<b>rich</b>"}, {"a/b": "c"}, {"text/plain": "'é\\x00'"},
        {"text/plain": "None"}]
    fails(session.run("display(1, raw=True)"), "exception", "must be a dict")
    fails(session.run("display(1, update=True)"), "exception", "display_id")


def test_a_value_may_display_itself(session):
    response = ok(session.run("class A:\n    def _ipython_display_(self): display(1, 2)\nA()"))
    assert (response["result"], len(session.client.frames)) == (None, 2)


def test_updates_and_clearing(session):
    first, cleared, update = shown(
        session, "handle = display(1, display_id=True)\nhandle.update(2, clear=True)")
    assert cleared == {"type": "clear_output", "wait": True}
    assert (first["update"], update["update"], update["data"]) == (False, True, {"text/plain": "2"})
    assert first["display_id"] == update["display_id"]


def test_text_and_displays_keep_their_order(session):
    ok(session.run("for i in range(200):\n    print(i)\n    display(i)", stream=True))
    seen = "".join(frame.get("text") or frame["data"]["text/plain"]
                   for frame in session.client.frames)
    assert seen == "".join(f"{i}\n{i}" for i in range(200))


def test_threads_and_children_can_display(session):
    frames = shown(session, """
import multiprocessing, threading
workers = [multiprocessing.get_context('fork').Process(target=display, args=[0])]
workers += [threading.Thread(target=display, args=[n]) for n in range(1, 9)]
for worker in workers: worker.start()
for worker in workers: worker.join()""")
    assert sorted(frame["data"]["text/plain"] for frame in frames) == list("012345678")


@needs("IPython")
def test_ipythons_own_functions(session):
    frames = shown(session, """
from IPython.display import HTML, Markdown, clear_output, display, display_html, update_display
display(HTML('<i>a</i>'), display_id='mine')
update_display(Markdown('b'), display_id='mine')
display_html('<i>c</i>', raw=True)
clear_output()""")
    assert frames[0]["data"]["text/html"] == "<i>a</i>"
    assert (frames[1]["data"]["text/markdown"], frames[1]["update"]) == ("b", True)
    assert frames[2]["data"] == {"text/html": "<i>c</i>"}
    assert frames[3] == {"type": "clear_output", "wait": False}
    ok(session.run("from matplotlib_inline.backend_inline import set_matplotlib_formats\n"
                   "set_matplotlib_formats('svg')"))
    assert "<svg" in shown(session, PLOT)[0]["data"]["image/svg+xml"]


def test_figures_are_shown_once_and_closed(session):
    assert ok(session.run(WITHOUT_IPYTHON + PLOT))["guards"] == []
    assert figures(session) == 1
    assert (session.value("plt.get_fignums()"), figures(session)) == ("[]", 0)

    ok(session.run("plt.plot([1])\nplt.show()\nprint('then')\nplt.plot([2]);", stream=True))
    assert "".join(frame.get("text", "<>") for frame in session.client.frames) == "<>then\n<>"
    fails(session.run("plt.plot([1])\n1 / 0"), "exception")
    assert figures(session) == 1
    fails(session.run("plt.plot([1])\nraise KeyboardInterrupt"), "exception")
    assert (figures(session), session.value("plt.get_fignums()")) == (0, "[]")

    response = ok(session.run("figure, _axes = plt.subplots()\nplt.close()\nfigure"))
    assert base64.b64decode(response["result_data"]["image/png"]).startswith(PNG)
    assert figures(session) == 0

    assert "ParseException" in ok(session.run("plt.title('$^$');"))["stderr"]
    assert session.value("plt.get_fignums()") == "[]"

    ok(session.run("%config InlineBackend.figure_format = 'retina'"))
    assert shown(session, PLOT)[0]["metadata"]["image/png"]["width"] < 640
    assert shown(session, "%matplotlib agg\n" + PLOT) == []
    assert len(shown(session, "plt.close('all')\n%matplotlib inline\n" + PLOT)) == 1


def test_preloaded_libraries_behave_the_same(lab):
    client = lab.serve("--preload", "matplotlib.pyplot,pandas").connect()
    session = client.open()
    assert len(shown(session, PLOT)) == 1
    assert session.value("import pandas\npandas.get_option('display.max_columns')") == "20"
    assert shown(client.open(env={"MPLBACKEND": "agg"}), PLOT) == []


def test_pandas_wraps_a_wide_table_and_hides_none_of_it(session):
    response = ok(session.run(WITHOUT_IPYTHON + "import pandas\npandas.DataFrame([[1e9] * 15])"))
    assert "\\\n" in response["result"] and "..." not in response["result"]
    assert response["result_data"]["text/html"].count("<td>") == 15


@needs("tqdm")
@pytest.mark.parametrize("module", ["tqdm", "tqdm.auto", "tqdm.notebook"])
def test_tqdm_draws_text(session, module):
    response = ok(session.run(f"from {module} import tqdm\nsum(tqdm(range(5)))"))
    assert response["result"] == "10" and "5/5" in response["stderr"]


def test_a_plain_cell_loads_none_of_it(session):
    loaded = session.value("import sys\nprint(7 % 2 != 0)\nlist(sys.modules)")
    for name in "magics", "displays", "worker_calls", "figures", "inline":
        assert f"cellar_worker.{name}" not in loaded
    assert "cellar_worker.notebook" in loaded


def test_the_repl_saves_figures(lab):
    images = [{"image/png": base64.b64encode(PNG).decode()}, {"image/svg+xml": "<svg/>"},
              {"image/png": "?", "text/plain": "broken"}]
    done = lab.cellar(input=f"display(*{json.dumps(images)}, raw=True)\n",
                      env=lab.env | {"TMPDIR": str(lab.workspace)})
    png, svg, text = done.stdout.splitlines()
    assert (pathlib.Path(png).read_bytes(), pathlib.Path(svg).read_text()) == (PNG, "<svg/>")
    assert (png[-4:], svg[-4:], text) == (".png", ".svg", "broken")
    assert "not in base64" in done.stderr


def test_a_result_keeps_its_metadata_unless_it_is_too_large(session):
    assert session.run(RICH + "Rich()")["result_metadata"] == {"image/png": {"width": 3}}
    assert "result_metadata" not in session.run("1")
    wordy = session.run("class Wordy:\n    def _repr_html_(self): return 'x', {'a': 'a' * 20_000}\n"
                        "Wordy()")
    assert wordy["result_data"] == {"text/html": "x"} and "result_metadata" not in wordy


def test_what_only_a_browser_shows_is_not_silent(lab):
    done = lab.cellar("exec", """import webbrowser
class Chart:
    def __repr__(self): return 'Chart(...)'
    def _repr_html_(self): return '<script>draw()</script>'
print(webbrowser.open('file:///chart.html'))
Chart()""")
    assert done.stdout == "False\nChart(...)\n"
    assert done.stderr.startswith("This session has no browser to show 'file:///chart.html'.\n"
                                  "cellar: a display of text/html cannot be shown as text;")
