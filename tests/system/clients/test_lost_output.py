"""Rich output that is over a limit leaves a note in its cell, in every front end."""
import re

import nbformat
import pytest
from nbformat import v4

import cellar
from harness import ok
from jupyter_frontend import Frontend

CAP = 18 * 1000 + 2_000_000
LARGE = "{'text/html': 'y' * 3_000_000}"
DISPLAY = f"display({LARGE}, raw=True)"
RESULT = ("class Page:\n    def _repr_html_(self): return 'y' * 3_000_000\n"
          "    def __repr__(self): return 'page'\nPage()")
SHOW = "handle = display('old', display_id=True)"
UPDATE = f"handle.update({LARGE}, raw=True)"
REPLACE = f"display({LARGE}, raw=True, display_id=True).update('small')"


@pytest.fixture
def supervisor(lab):
    return lab.serve("--max-output", "1000")


def notes_in(text):
    """Counts those that give the size, the cap and the remedy."""
    return len(re.findall(rf"of 3000\d\d\d bytes is over the cap of {CAP} bytes.*max_output", text))


def texts(outputs):
    return [output.get("text") or output["data"]["text/plain"] for output in outputs]


def cell_texts(text):
    notebook = nbformat.reads(text, 4)
    nbformat.validate(notebook)
    return [texts(cell.outputs) for cell in notebook.cells]


def test_a_notebook_and_its_terminal(lab, supervisor):
    sources = [f"display(1); {DISPLAY}; print(2)", RESULT, SHOW, UPDATE, REPLACE]
    cells = list(map(v4.new_code_cell, sources))
    lab.write("in.ipynb", nbformat.writes(v4.new_notebook(cells=cells)))
    done = lab.cellar("--home", lab.home, "run", "in.ipynb", "-o", "-")
    assert (done.returncode, notes_in(done.stderr)) == (0, 4)
    (before, note, after), (result_note, result), [updated], [updater], replaced = (
        cell_texts(done.stdout))
    assert (before, after, result, replaced) == ("1", "2\n", "page", ["'small'"])
    assert list(map(notes_in, [note, result_note, updated, updater])) == [1] * 4


@pytest.mark.parametrize("code", [DISPLAY, RESULT, f"{SHOW}; {UPDATE}"],
                         ids=["display", "result", "update"])
def test_exec_attach_and_the_repl(lab, supervisor, code):
    for words, typed in [(["exec", "-s", "a", code], ""), (["attach", "a"], ""),
                         (["exec", "--text", code], ""),
                         (["repl"], code.replace("\nPage()", "\npass\nPage()") + "\n")]:
        done = lab.cellar("--home", lab.home, *words, input=typed)
        assert (done.returncode, notes_in(done.stderr)) == (0, 1), (words, done.stderr)


def test_jupyter(lab, supervisor):
    kernel = Frontend(lab, "cellar-python", "--home", str(lab.home))
    try:
        before, note, after = (content for _, content in
                               kernel.run(f"display(1); {DISPLAY}; print(2)").published[1:])
        assert notes_in(note["data"]["text/plain"]) == 1 and after["text"] == "2\n"
        outcome = kernel.run(RESULT)
        assert (outcome.value, notes_in(outcome.text("stderr"))) == ("page", 1)
        [shown] = kernel.run(SHOW).all("display_data")
        outcome = kernel.run(UPDATE)
        [update] = outcome.all("update_display_data")
        assert update["transient"] == shown["transient"]
        assert notes_in(update["data"]["text/plain"]) == notes_in(outcome.text("stderr")) == 1
    finally:
        kernel.close()


@pytest.mark.parametrize("durable", [False, True])
def test_the_package(supervisor, durable):
    with cellar.Supervisor.connect(supervisor.socket_path) as place:
        session = cellar.Session("a", supervisor=place, durable=durable)

        def shown(code):
            return [display.data["text/plain"] for display in session.run(code).check().displays]

        for code in DISPLAY, RESULT, f"{SHOW}; {UPDATE}", UPDATE:
            assert list(map(notes_in, shown(code))) == [1], code
        assert shown(REPLACE) == ["'small'"]


def test_json_with_too_many_values(lab):
    done = lab.cellar("exec", "class Long:\n    def _repr_json_(self): return [0] * 2_000_001\n"
                              "display(Long()); Long()")
    assert (done.returncode, done.stderr.count("more than 2000000 values")) == (0, 2)


def test_export_says_what_the_history_lacks(lab, supervisor):
    session = supervisor.open(session="a")
    medium = "display({'text/html': 'y' * 500_000}, raw=True)"
    for code in (DISPLAY, RESULT, RESULT.replace("3_000_000", "600_000"),
                 f"{medium}; {SHOW}; handle.update({{'text/html': 'y' * 30_000}}, raw=True)",
                 f"{medium}\nfor _ in range(500): display({{'text/html': 'y' * 30000}}, raw=True)",
                 "quiet = True"):
        session.run(code)

    def exported():
        notebook = nbformat.reads(lab.cellar("--home", lab.home, "export", "a").stdout, 4)
        nbformat.validate(notebook)
        return [cell.outputs for cell in notebook.cells]

    display, large, result, update, many, _ = exported()
    assert notes_in(*texts(display)) == 1
    for note in texts(large)[1], texts(result)[1], *texts(update[1:]), *texts(many[1:-1]):
        assert re.search(r"\d{5} bytes.* 524288 bytes.*save it to a file", note)
    assert len(update) == 3 and "later displays" in texts(many[1:])[-1]

    for code in *[medium] * 17, "print('late')":
        ok(session.run(code))
    *_, many, quiet = (outputs := exported())[:6]
    assert "8 MiB" in texts(many)[0] and quiet == []
    assert outputs[-1][0].text == "late\n"
