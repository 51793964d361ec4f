"""A user's notebook in a real JupyterLab, in headless Chromium.

It is one test in several steps, because the server and the page are slow to start.
"""
import os

import pytest

import jupyterlab
import pythons
from harness import is_sanitized
from jupyter_frontend import install
from jupyterlab import until

pytestmark = [
    pytest.mark.skipif(is_sanitized(),
                       reason="the tests without a browser send the same kinds of message"),
    pytest.mark.time_limit(600),
]

CAPTURED = ".widget-output"

# A cell waits for a file that the test makes, once the page shows what it should.
JOBS = """\
import os, time
def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.01)
def work(step):
    time.sleep(0.01)
    if step == 50:
        wait_for("seen")
"""

IMPORTS = """\
import ctypes, ipywidgets, jobs, plotly.express as px
from tqdm.notebook import tqdm"""

SLIDER = """\
@ipywidgets.interact(n=(0, 10))
def square(n=2):
    print(n, "squared is", n * n)"""

CHART = """\
life = px.data.gapminder().query("continent == 'Oceania'")
px.line(life, "year", "lifeExp", color="country", height=260)"""

BAR = """\
for step in tqdm(range(100)):
    jobs.work(step)"""

LOOP = """\
import time
clicks, stop = [], ipywidgets.Button(description="Stop")
stop.on_click(clicks.append)
display(stop)
while not clicks:
    time.sleep(0.01)
print("stopped")"""

THREAD = """\
import threading
def report():
    jobs.wait_for("idle")
    print("printed later")
    display(ipywidgets.Label("displayed later"))
threading.Thread(target=report).start()"""

# Only the kernel doubles, so the button shows a round trip.
COUNTER = '''\
import anywidget, traitlets
class Counter(anywidget.AnyWidget):
    _esm = """export default {render({model, el}) {
        const button = el.appendChild(document.createElement("button"));
        const draw = () => button.innerText = `doubled: ${model.get("double")}`;
        button.className = "counter";
        button.onclick = () => {
            model.set("count", model.get("count") + 1);
            model.save_changes();
        };
        model.on("change:double", draw);
        draw();
    }}"""
    count = traitlets.Int(0).tag(sync=True)
    double = traitlets.Int(0).tag(sync=True)
counter = Counter()
counter.observe(lambda change: setattr(counter, "double", 2 * change.new), "count")
counter'''

# The axes are red until the kernel hears of a pan, and then change colour with each.
FIGURE = """\
%matplotlib widget
import matplotlib.pyplot as plt
figure, axes = plt.subplots(figsize=(4, 2.5))
axes.set(facecolor="red", xlim=(0, 100))
colours = ["red", "lime", "blue"]
figure.canvas.mpl_connect("button_press_event", lambda event: colours.pop(0))
axes.callbacks.connect("xlim_changed", lambda axes: axes.set(facecolor=colours[0]))
plt.show()"""
RED, LIME, BLUE = [255, 0, 0, 255], [0, 255, 0, 255], [0, 0, 255, 255]


@pytest.fixture
def page(lab):
    install(lab, "--python", pythons.lab())
    lab.write("jobs.py", JOBS)
    with jupyterlab.notebook(lab, "cellar-python") as page:
        yield page


def await_square(cell, n):
    cell.await_text(f"^{n}$", ".widget-readout")
    cell.await_text(f"^{n} squared is {n * n}$", CAPTURED)


def await_lines(cell):
    until(lambda: len(cell.all("svg .scatterlayer path.js-line")) == 2, "two lines are drawn")


def await_colour(cell, colour):
    until(lambda: colour == cell.page.driver.execute_script("""
        const [canvas] = arguments;
        return Array.from(
            canvas.getContext("2d").getImageData(canvas.width / 2, canvas.height / 2, 1, 1).data);
        """, cell.find("canvas")), f"the middle of the canvas is {colour}")


def pan_until(cell, colour):
    """ipympl holds moves back for a moment, so a quick release would reach the kernel first."""
    with cell.dragging("canvas", -40):
        await_colour(cell, colour)


def move_a_slider(page):
    cell = page.run(SLIDER)
    await_square(cell, 2)
    cell.slide(5, of=10)
    await_square(cell, 7)
    return cell


def draw_a_chart(page):
    cell = page.run(CHART)
    await_lines(cell)
    return cell


def watch_a_bar(lab, page):
    cell = page.start(BAR)
    cell.await_text(r"\b[1-9]\d?/100")
    assert cell.text(".jp-InputPrompt") == "[*]:"
    lab.write("seen", "")
    cell.finish().await_text("100/100")
    cell.find(".progress-bar-success")
    return cell


def crash_and_go_on(page):
    page.run("del life\nctypes.string_at(0)").await_text("SIGSEGV")
    page.run("len(life), step").await_text(r"\(24, 99\)$")


def stop_a_loop(page):
    cell = page.start(LOOP)
    cell.click("button.widget-button")
    cell.finish().await_text("stopped$")


def hear_from_a_thread(lab, page):
    cell = page.run(THREAD)
    lab.write("idle", "")
    cell.await_text(r"printed later\s+displayed later")


def click_a_counter(page):
    cell = page.run(COUNTER)
    cell.click(".counter")
    cell.await_text("doubled: 2$")
    return cell


def pan_a_figure(page):
    cell = page.run(FIGURE)
    await_colour(cell, RED)
    cell.hover("canvas")
    cell.click("button:has(.fa-arrows)")
    cell.find("button.mod-active")
    pan_until(cell, LIME)
    return cell


def reload_and_use_them_again(page, slider, chart, bar, counter, figure):
    page.reload()
    await_square(slider, 7)
    slider.slide(-3, of=10)
    await_square(slider, 4)
    # Plotly shows a saved picture until the pointer is over it.
    until(lambda: chart.hover(".jp-RenderedPlotly") or chart.all("svg"), "the chart is live")
    await_lines(chart)
    bar.await_text("100/100")
    counter.click(".counter")
    counter.await_text("doubled: 4$")
    await_colour(figure, LIME)
    pan_until(figure, BLUE)


def undo_a_change(page, slider):
    page.run("square.widget.children[0].value = 9")
    await_square(slider, 9)
    page.run("%undo")
    await_square(slider, 4)


def undo_a_drawing(page, figure):
    page.run("axes.set(facecolor='red')\nfigure.canvas.draw_idle()")
    await_colour(figure, RED)
    page.run("%undo")
    await_colour(figure, BLUE)


def crash_after_a_change(lab, page, counter):
    cell = page.start("counter.count = 50\njobs.wait_for('changed')\nctypes.string_at(0)")
    counter.await_text("doubled: 100$")
    lab.write("changed", "")
    cell.finish().await_text("SIGSEGV")
    counter.await_text("doubled: 4$")
    counter.click(".counter")
    counter.await_text("doubled: 6$")


def test_a_notebook_of_widgets_outlasts_a_reload_an_undo_and_crashes(lab, page):
    page.run(IMPORTS)
    slider, chart, bar = move_a_slider(page), draw_a_chart(page), watch_a_bar(lab, page)
    assert page.complaints() == []
    crash_and_go_on(page)
    if path := os.environ.get("CELLAR_SCREENSHOT"):
        page.photograph(path)

    stop_a_loop(page)
    hear_from_a_thread(lab, page)
    counter, figure = click_a_counter(page), pan_a_figure(page)
    reload_and_use_them_again(page, slider, chart, bar, counter, figure)
    undo_a_change(page, slider)
    undo_a_drawing(page, figure)
    crash_after_a_change(lab, page, counter)
    slider.slide(2, of=10)
    await_square(slider, 6)

    page.await_idle()
    expected = "SIGSEGV", "the session has recovered"
    assert [text for text in page.complaints() if not any(part in text for part in expected)] == []
