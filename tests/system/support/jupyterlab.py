"""A JupyterLab server in a test's lab, and a headless Chromium that uses it by mouse and keys."""
import contextlib
import json
import re
import secrets
import shutil
import subprocess
import time

import pytest

import processes
import pythons
from harness import PATIENCE

pytest.importorskip("selenium", reason="Selenium is missing: run scripts/packages test")

from selenium import webdriver  # noqa: E402
from selenium.common.exceptions import StaleElementReferenceException  # noqa: E402
from selenium.webdriver.chromium.remote_connection import ChromiumRemoteConnection  # noqa: E402
from selenium.webdriver.common.by import By  # noqa: E402
from selenium.webdriver.common.keys import Keys  # noqa: E402

# Loading the page, or Plotly's script, takes many seconds of a busy machine.
PAGE_PATIENCE = 3 * PATIENCE
NOTEBOOK = "tour.ipynb"
WIDTH, HEIGHT = 1000, 1100

SERVER = {
    "ServerApp": {
        "ip": "127.0.0.1", "port": 0, "open_browser": False, "allow_root": True,
        "jpserver_extensions": {"jupyter_lsp": False},
    },
    "LabApp": {
        "news_url": None, "extension_manager": "readonly",
        "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
    },
    # Not TCP: Jupyter picks its ports before they are bound, and tests would race for them.
    "KernelManager": {"transport": "ipc"},
}
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    # Otherwise only the cells in view are in the document.
    "notebook-extension/tracker": {"windowingMode": "none"},
    "statusbar-extension/plugin": {"visible": False},
}
BROWSER = [
    "--headless=new", "--disable-gpu", "--disable-dev-shm-usage", "--disable-smooth-scrolling",
    "--no-sandbox",  # Chromium's own sandbox does not start as root, which CI is.
    "--remote-debugging-pipe",  # Not a port, which any user of the machine could connect to.
    "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is missing: run scripts/packages test")


@contextlib.contextmanager
def running(lab, log, *argv, env):
    """Runs a program until the block ends, and then ends what it has left running."""
    with log.open("w") as file:
        process = lab.spawn(*argv, env=env, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
    try:
        yield process
    finally:
        family = processes.descendants(process.pid)
        processes.stop(process.pid, PATIENCE)
        for pid in family:
            processes.stop(pid, PATIENCE)


def announced(process, log, pattern):
    """Waits for a program to log something, and returns the pattern's group."""
    def search():
        assert process.poll() is None, log.read_text()
        return re.search(pattern, log.read_text())

    return until(search, f"{log.name} has {pattern}")[1]


def until(condition, what):
    """Like wait_until(), but it polls slowly, and again if an element was replaced meanwhile."""
    deadline = time.monotonic() + PAGE_PATIENCE
    while True:
        with contextlib.suppress(StaleElementReferenceException):
            if value := condition():
                return value
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)


@contextlib.contextmanager
def server(lab):
    """Yields the notebook's address."""
    folder, token = lab.root / "jupyter", secrets.token_hex()
    write_json(folder / "jupyter_server_config.json", SERVER)
    for name, values in SETTINGS.items():
        write_json(folder / f"lab/user-settings/@jupyterlab/{name}.jupyterlab-settings", values)
    env = {k: v for k, v in lab.env.items() if not k.startswith("JUPYTER")} | {
        "JUPYTER_CONFIG_DIR": str(folder), "JUPYTER_RUNTIME_DIR": str(lab.root / "run"),
        "JUPYTER_TOKEN": token}
    log = lab.root / "jupyterlab.log"
    with running(lab, log, pythons.lab(), "-m", "jupyterlab", env=env) as process:
        port = announced(process, log, r"http://127\.0\.0\.1:([1-9]\d*)/lab")
        try:
            yield f"http://127.0.0.1:{port}/doc/tree/{NOTEBOOK}?token={token}"
        finally:
            print(log.read_text())  # pytest shows it if the test fails.


@contextlib.contextmanager
def browser(lab):
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in *BROWSER, f"--user-data-dir={lab.root / 'chromium'}":
        options.add_argument(flag)
    log = lab.root / "chromedriver.log"
    env = lab.env | {"TMPDIR": str(lab.root)}
    with running(lab, log, program("chromedriver"), "--port=0", env=env) as process:
        port = announced(process, log, r"started successfully on port (\d+)\.")
        connection = ChromiumRemoteConnection(
            f"http://127.0.0.1:{port}", "goog", "chrome", ignore_proxy=True)
        driver = webdriver.Remote(connection, options=options)
        try:
            yield driver
        finally:
            driver.quit()


@contextlib.contextmanager
def notebook(lab, kernel):
    """Yields the Page of an empty notebook."""
    lab.write(NOTEBOOK, json.dumps({
        "nbformat": 4, "nbformat_minor": 4, "cells": [],
        "metadata": {"kernelspec": {"name": kernel, "display_name": kernel}}}))
    with server(lab) as address, browser(lab) as driver:
        driver.set_script_timeout(PAGE_PATIENCE)
        page = Page(driver, lab.workspace / NOTEBOOK)
        page.resize(WIDTH, HEIGHT)
        driver.get(address)
        page.await_idle()
        yield page


class Page:
    def __init__(self, driver, path):
        self.driver = driver
        self.path = path

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def _devtools(self, command, **parameters):
        self.driver.execute("executeCdpCommand", {"cmd": command, "params": parameters})

    def resize(self, width, height):
        self._devtools("Emulation.setDeviceMetricsOverride", width=width, height=height,
                       deviceScaleFactor=1, mobile=False)

    def actions(self):
        return webdriver.ActionChains(self.driver, duration=0)

    def command(self, name):
        """Clicks its button in the notebook's toolbar."""
        self.actions().click(self.all(f"[data-command='{name}']")[0]).perform()

    def await_idle(self):
        until(lambda: self.all(".jp-Notebook-ExecutionIndicator[data-status=idle]")
              and self.all(".jp-CodeCell .cm-content") and not self.all("#jupyterlab-splash"),
              "the page shows an idle kernel")

    def start(self, code):
        """Enters the code in the empty cell at the end, and presses Shift+Enter."""
        cell = Cell(self, len(self.all(".jp-CodeCell")) - 1)
        # A click misses if an output above is drawn just then.
        until(lambda: cell.click(".cm-content") or cell.all(".cm-focused"), "the cell has focus")
        # Not key by key, which the editor would indent.
        self._devtools("Input.insertText", text=code)
        self.actions().key_down(Keys.SHIFT).send_keys(Keys.ENTER).key_up(Keys.SHIFT).perform()
        Cell(self, cell.index + 1).find(".cm-content")
        return cell

    def run(self, code):
        return self.start(code).finish()

    def reload(self):
        """Saves the notebook first."""
        cells = len(self.all(".jp-CodeCell"))
        self.command("docmanager:save")  # Not Ctrl+S, which a figure that has the focus takes.
        until(lambda: self.path.read_text().count('"cell_type"') == cells, "the notebook is saved")
        self.driver.refresh()
        self.await_idle()

    def complaints(self):
        """The text of every error and stderr, and of widgets that could not be drawn."""
        return [found.get_property("innerText").strip() for found in self.all(
            "[data-mime-type='application/vnd.jupyter.stderr'], .jupyter-widgets-error-widget")]

    def photograph(self, path):
        """Saves the page down to its last cell."""
        last = self.all(".jp-CodeCell")[-1].rect
        self.resize(WIDTH, round(last["y"] + last["height"]) + 10)
        Cell(self, 0).reach(".cm-content")
        assert self.driver.save_screenshot(path)
        self.resize(WIDTH, HEIGHT)


class Cell:
    """It is found anew at each use, so it outlasts a reload."""

    def __init__(self, page, index):
        self.page = page
        self.index = index

    def all(self, selector):
        cells = self.page.all(".jp-CodeCell")[self.index:]
        return cells[0].find_elements(By.CSS_SELECTOR, selector) if cells else []

    def find(self, selector):
        return until(lambda: [found for found in self.all(selector) if found.is_displayed()],
                     f"cell {self.index + 1} shows {selector}")[0]

    def text(self, selector=".jp-Cell-outputArea"):
        return self.page.driver.execute_script("""
            const [index, selector] = arguments;
            const cell = document.querySelectorAll(".jp-CodeCell")[index];
            return Array.from(cell?.querySelectorAll(selector) ?? [], found => found.innerText)
                .join("\\n").trim();
            """, self.index, selector)

    def await_text(self, pattern, selector=".jp-Cell-outputArea"):
        try:
            return until(lambda: re.search(pattern, self.text(selector)),
                         f"cell {self.index + 1} shows {pattern!r}")
        except AssertionError as failure:
            raise AssertionError(f"{failure}: it shows {self.text()!r}") from None

    def finish(self):
        self.await_text(r"\[\d+\]", ".jp-InputPrompt")
        self.page.await_idle()
        return self

    def reach(self, selector):
        """Scrolls to an element, and returns it once it has stopped moving."""
        def settled():
            element = self.find(selector)
            return self.page.driver.execute_async_script("""
                const [element, done] = arguments;
                const place = () => JSON.stringify(element.getBoundingClientRect());
                element.scrollIntoView({block: "nearest"});
                const before = place();
                requestAnimationFrame(() => requestAnimationFrame(() => done(place() == before)));
                """, element) and element

        return until(settled, f"{selector} is still")

    def click(self, selector):
        self.page.actions().click(self.reach(selector)).perform()

    def hover(self, selector):
        self.page.actions().move_to_element(self.reach(selector)).perform()

    @contextlib.contextmanager
    def dragging(self, selector, right):
        """From the element's middle, by so many pixels. The button is down until the block ends."""
        held = self.page.actions().click_and_hold(self.reach(selector))
        held.move_by_offset(right // 2, 0).move_by_offset(right - right // 2, 0).perform()
        yield
        self.page.actions().release().perform()

    def slide(self, steps, of):
        """Drags a slider's handle by some of the steps in its range."""
        width = self.find(".noUi-base").rect["width"]
        with self.dragging(".noUi-handle", round(width * steps / of)):
            pass
