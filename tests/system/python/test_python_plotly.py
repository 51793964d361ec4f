"""Plotly's figures in the built-in shell."""
import pytest

import mcp_hosts
import pythons
from harness import ok

connect = mcp_hosts.connect

PLOTLY = "application/vnd.plotly.v1+json"
FIGURE = "import plotly.graph_objects as go\nfig = go.Figure(go.Bar(y=[1, 2]))\n"
SUMMARY = "Plotly figure\n  bar: 2 points\n"
REMEDY = ('fig.show("png") gives a picture, if kaleido is installed, and '
          'fig.write_html("figure.html") saves a page.')


def opened(lab, **options):
    return lab.serve(python=pythons.find("lab")).open(workspace=str(lab.workspace), **options)


def shown(session, code):
    response = ok(session.run(code))
    assert (response["stdout"], response["stderr"], response["result"]) == ("", "", None)
    return [frame["data"] for frame in session.client.frames]


@pytest.mark.parametrize("missing", [[], ["IPython", "nbformat"]])
def test_a_figure_is_a_display_and_opens_no_browser(lab, missing):
    session = opened(lab, env={"BROWSER": "touch opened %s"})
    ok(session.run(f"import sys; sys.modules.update(dict.fromkeys({missing}))\n{FIGURE}"))
    for code in "fig.show()", "fig", "display(fig)":
        [data] = shown(session, code)
        assert data.pop(PLOTLY)["data"] == [{"type": "bar", "y": [1, 2]}]
        assert data == {"text/plain": SUMMARY + REMEDY}
    assert not (lab.workspace / "opened").exists()


def test_the_users_renderer_is_kept(lab):
    session = opened(lab, env={"PLOTLY_RENDERER": "json"})
    bundles = shown(session, FIGURE + """import plotly.io as pio
fig.show()
fig.show('plotly_mimetype')
pio.renderers.default = 'colab'
fig""")
    assert [sorted(data) for data in bundles] == [
        ["application/json"], [PLOTLY, "text/plain"], ["text/html"]]


def test_the_text_is_bounded_whatever_the_figure(lab):
    many, odd = shown(opened(lab), FIGURE + r"""import plotly.io as pio
go.Figure([go.Bar(name='\n' + 'n' * 999)] * 500).show()
pio.show({'data': [{'x': 1, 'y': {'bdata': 2}}], 'layout': {'title': 'a', 'xaxis': 3}},
         validate=False)""")
    assert many["text/plain"].splitlines()[10:] == [
        r"  bar '\n" + "n" * 79 + "...'", "  and 490 more traces", REMEDY]
    assert odd["text/plain"] == f"Plotly figure 'a'\n  scatter\n{REMEDY}"


def test_a_model_is_told_what_the_figure_is(connect):
    assert connect("--python", str(pythons.find("lab"))).ok("execute", code="""
import numpy as np, plotly.graph_objects as go
go.Figure([go.Scatter(x=np.arange(1000), y=np.ones(1000), name='north'), go.Pie(values=[1]),
           go.Heatmap(z=np.ones((2, 3)))],
          dict(title='Sales', xaxis_title='day', yaxis_title='€'))""") == f"""\
[display]
Plotly figure 'Sales'
  scatter 'north': 1000 points
  pie: 1 point
  heatmap: 2 x 3 points
  xaxis: 'day'
  yaxis: '€'
{REMEDY}
"""


@pytest.mark.parametrize("words", [("exec", "-"), ("repl",)])
def test_a_terminal_gets_the_text_or_a_note(lab, words):
    done = lab.cellar(*words, "--python", pythons.find("lab"),
                      input=FIGURE + "fig.show()\nfig.show('json')\n")
    assert (done.returncode, done.stdout) == (0, f"{SUMMARY}{REMEDY}\n")
    assert done.stderr.startswith("cellar: a display of application/json cannot be shown as text;")
