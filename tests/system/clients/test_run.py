"""`cellar run`, on scripts and on notebooks. nbformat judges every notebook that it writes."""
import json
import shutil
import signal
import subprocess

import nbformat
import pytest
from nbformat import v4

import harness
from notebooks import parameters

SCRIPT = '''\
# %% first
x = "café"
print(x)
# %% [markdown]
Not code.
#%%
text = """
# %%
"""
len(text)
'''


def write_notebook(lab, *cells, **metadata):
    cells = [v4.new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    return lab.write("in.ipynb", nbformat.writes(v4.new_notebook(cells=cells, metadata=metadata)))


def read_cells(text):
    nbformat.validate(json.loads(text))
    return nbformat.reads(text, 4).cells


def execute(lab, *flags, output="out.ipynb"):
    done = lab.cellar("run", "in.ipynb", "-o", output, *flags)
    return done, read_cells((lab.workspace / output).read_text())


def stale(source, **fields):
    old = v4.new_output("stream", text="old")
    return v4.new_code_cell(source, outputs=[old], execution_count=9, **fields)


@pytest.mark.parametrize("content", [
    SCRIPT.encode(),
    SCRIPT.rstrip().encode("utf-8-sig"),
    SCRIPT.replace("\n", "\r\n").encode("utf-16"),
    SCRIPT.replace("\n", "\r").encode(),
    ("# -*- coding: latin-1 -*-\n" + SCRIPT).encode("latin-1"),
], ids=["plain", "bom", "utf-16", "cr", "latin-1"])
def test_a_script_as_editors_save_it(lab, content):
    done = lab.cellar("run", lab.write("s.py", content))
    assert (done.returncode, done.stdout, done.stderr) == (0, "café\n6\n", "")


def test_a_script_knows_itself_and_its_neighbours(lab):
    lab.write('é "x"/neighbour.py', "value = 7")
    script = lab.write('é "x"/s.py', "import sys, neighbour\n"
                                     "print(__name__, __file__, sys.argv, neighbour.value)")
    done = lab.cellar("run", 'é "x"/s.py')
    assert done.stdout == f"__main__ {script} ['é \"x\"/s.py'] 7\n"


def test_a_failure_names_the_line_and_stops_the_script(lab):
    lab.write("s.py", "# %%\nprint(1)\n# %%\nx = 0\n1 / x\n# %%\nprint(3)\n")
    done = lab.cellar("run", "s.py")
    assert (done.returncode, done.stdout) == (1, "1\n")
    assert "ZeroDivisionError" in done.stderr and "s.py:5: cell 2 failed" in done.stderr
    done = lab.cellar("run", "s.py", "--allow-errors")
    assert (done.returncode, done.stdout) == (0, "1\n3\n")


def test_a_notebook_is_printed_and_left_alone(lab):
    path = write_notebook(lab, "x = 6; print('é')", v4.new_markdown_cell("x"), "x * 7")
    before = path.read_bytes()
    done = lab.cellar("run", path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "é\n42\n", "")
    assert path.read_bytes() == before


def test_the_executed_notebook(lab):
    rich = ("class Rich:\n"
            "    def __repr__(self): return 'rich'\n"
            "    def _repr_html_(self): return '<b>\\n</b>'\n"
            "    def _repr_json_(self): return {'a': [1]}\n"
            "    def _repr_png_(self): return b'png'\n"
            "Rich()")
    write_notebook(lab, v4.new_markdown_cell("# Títle"), "print('a\\0'); print('é', end='')",
                   stale(""), "import sys; print('e', file=sys.stderr)", rich)
    done, cells = execute(lab)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert [cell.execution_count for cell in cells[1:]] == [1, None, 2, 3]
    assert cells[1].outputs == [v4.new_output("stream", text="a\0\né")]
    assert cells[2].outputs == []
    assert cells[3].outputs == [v4.new_output("stream", name="stderr", text="e\n")]
    assert cells[4].outputs == [v4.new_output("execute_result", execution_count=3, data={
        "text/plain": "rich", "text/html": "<b>\n</b>", "application/json": {"a": [1]},
        "image/png": "cG5n"})]


def test_running_it_again_changes_no_byte(lab):
    cell = v4.new_code_cell("print('日本')", execution_count=1, metadata={"big": 2**70, "e": {}},
                            outputs=[v4.new_output("stream", text="日本\n")])
    path = write_notebook(lab, v4.new_raw_cell("raw\n\ttext"), cell, custom={"x": [0.1, None]})
    assert lab.cellar("run", path, "-o", "-", "--no-timings").stdout == path.read_text() + "\n"


@pytest.mark.parametrize("output, kept", [("out.ipynb", 0), ("in.ipynb", 1)])
def test_a_failure_names_the_cell_and_what_ran_is_written(lab, output, kept):
    write_notebook(lab, v4.new_markdown_cell(""), "print(1)\nraise ValueError('bad')", stale("2"))
    done, cells = execute(lab, output=output)
    assert done.returncode == 1 and "in.ipynb: cell 2 failed, at its line 2" in done.stderr
    printed, error = cells[1].outputs
    assert (printed.text, error.ename, error.evalue) == ("1\n", "ValueError", "bad")
    assert error.traceback[-1].endswith(": bad")
    assert len(cells[2].outputs) == kept


def test_allow_errors_goes_on_until_the_variables_are_lost(lab):
    write_notebook(lab, "1/0", "2", "import os; os._exit(1)", "4")
    done, cells = execute(lab, "--allow-errors")
    assert done.returncode == 1 and "cell 3 failed" in done.stderr
    assert [[output.output_type for output in cell.outputs] for cell in cells] == [
        ["error"], ["execute_result"], ["error"], []]


@pytest.mark.parametrize("language, ending, flags", [
    ("python", "import sys; sys.exit(0)", []),
    ("python", "import sys; sys.exit()", ["--allow-errors"]),
    ("python", "exit()", []),
    ("python", "quit()", []),
    ("python", "raise SystemExit", []),
    ("bash", "exit 0", []),
    ("R", "quit()", []),
])
def test_an_exit_with_status_0_ends_the_run_as_a_success(lab, language, ending, flags):
    suffix, say = {"python": ("py", "print('{}')"), "bash": ("sh", "echo {}"),
                   "R": ("R", "cat('{}\\n')")}[language]
    sources = [say.format("before"), ending, say.format("after")]
    done = lab.cellar("run", lab.write(f"s.{suffix}", "\n# %%\n".join(sources)), *flags)
    assert (done.returncode, done.stdout) == (0, "before\n") and "failed" not in done.stderr

    write_notebook(lab, *map(stale, sources), language_info={"name": language})
    done, (first, exited, last) = execute(lab, *flags, output="in.ipynb")
    assert (done.returncode, first.outputs[0].text) == (0, "before\n")
    [note] = exited.outputs
    assert "cell 2 exited, so the cells after it did not run" in note.text
    assert note.text in done.stderr
    assert (last.outputs, last.execution_count) == ([], None)


@pytest.mark.parametrize("ending", ["import os; os._exit(0)",
                                    "import ctypes; ctypes.CDLL(None).exit(0)"])
def test_a_kernel_that_dies_with_status_0_fails_the_run(lab, ending):
    assert lab.cellar("run", lab.write("s.py", ending)).returncode == 1
    write_notebook(lab, ending, stale("2"))
    done, (died, last) = execute(lab, "--allow-errors", output="in.ipynb")
    assert done.returncode == 1 and "cell 1 failed" in done.stderr
    assert (died.outputs[-1].ename, len(last.outputs)) == ("kernel_died", 1)


def test_an_exit_in_the_last_cell_needs_no_note(lab):
    write_notebook(lab, "exit()")
    done, [cell] = execute(lab)
    assert (done.returncode, done.stderr, cell.outputs) == (0, "", [])


def test_an_exit_with_another_status_is_an_error_that_only_a_notebook_survives(lab):
    sources = ["raise SystemExit(3)", "print('after')"]
    write_notebook(lab, *sources)
    lab.write("s.py", "\n# %%\n".join(sources))
    for words, expected in [("in.ipynb", (1, "")), ("in.ipynb --allow-errors", (0, "after\n")),
                            ("s.py --allow-errors", (1, ""))]:
        done = lab.cellar("run", *words.split())
        assert (done.returncode, done.stdout) == expected and "status 3" in done.stderr


def test_a_cell_that_is_expected_to_raise_may_raise_system_exit(lab):
    write_notebook(lab, stale("raise SystemExit", metadata={"tags": ["raises-exception"]}), "2")
    assert lab.cellar("run", "in.ipynb").stdout == "2\n"


def test_tags(lab):
    write_notebook(lab, stale("1/0", metadata={"tags": ["skip-execution"]}),
                   stale("1/0", metadata={"tags": ["raises-exception"]}), "3")
    done, cells = execute(lab)
    assert done.returncode == 0
    assert [cell.outputs[0].output_type for cell in cells] == ["stream", "error", "execute_result"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_still_writes_the_notebook(lab, how):
    write_notebook(lab, "1", "import time; open('begun', 'w').close(); time.sleep(60)", "3")
    child = lab.spawn(harness.CELLAR, "run", "in.ipynb", "-o", "-", "--allow-errors", text=True,
                      stdout=subprocess.PIPE)
    harness.wait_until((lab.workspace / "begun").exists, "the second cell runs")
    child.send_signal(how)
    cells = read_cells(child.communicate()[0])
    assert child.returncode == -how
    assert [cell.execution_count for cell in cells] == [1, 2, None]


@pytest.mark.parametrize("output", ["absent/out.ipynb", "."])
def test_an_output_that_cannot_be_written_is_found_before_the_work(lab, output):
    write_notebook(lab, "open('ran', 'w')")
    done = lab.cellar("run", "in.ipynb", "-o", output)
    assert done.returncode == 1 and f"cannot write {output}" in done.stderr
    assert not (lab.workspace / "ran").exists()


@pytest.mark.parametrize("name, content, cause", [
    ("s.py", b"print(1)\n'\xe9'", "s.py:2: the byte 0xe9 is not UTF-8"),
    ("s.py", b"# coding: klingon\n", '"klingon" is not known'),
    ("n.ipynb", b"", "is not a notebook"),
    ("n.ipynb", b'{\n"cells": [\n<<<<<<< HEAD', "line 3"),
    ("n.ipynb", b"[]", 'no list of "cells"'),
    ("n.ipynb", b'{"nbformat": 2}', "nbconvert"),
    ("n.ipynb", b'{"cells": [{"cell_type": "Code", "source": "1"}]}', 'cell 1 is "Code"'),
    ("n.ipynb", b'{"cells": [{"cell_type": "code", "source": [1]}]}', "source of cell 1"),
    ("n.ipynb", b'{"cells": [], "metadata": {"language_info": {"name": "julia"}}}', "julia"),
])
def test_a_bad_file_gets_its_cause(lab, name, content, cause):
    lab.write(name, content)
    done = lab.cellar("run", name)
    assert (done.returncode, done.stdout) == (1, "") and cause in done.stderr


def test_a_named_session_keeps_what_the_file_made(lab):
    assert lab.cellar("run", "-s", "a", write_notebook(lab, "x = 42")).returncode == 0
    assert lab.cellar("exec", "-s", "a", "x").stdout == "42\n"


def test_parameters_follow_their_cell_and_replace_earlier_ones(lab):
    write_notebook(lab, "early = 0", parameters("n = 1\nm = 2"), "n * m")
    for value, result in ("5", "10"), ("7", "14"):
        done, cells = execute(lab, "-p", f"n={value}", output="in.ipynb")
        assert (done.returncode, done.stderr, len(cells)) == (0, "", 4)
        assert cells[2].metadata.tags == ["injected-parameters"]
        assert cells[3].outputs[0].data["text/plain"] == result


def test_a_parameter_is_a_value_and_never_code(lab):
    values = {"-1": -1, " 2 ": 2, ".5": 0.5, "1e3": 1000.0, str(2**70): 2**70, "TRUE": True,
              "None": None, '[1, {"a": null}]': [1, {"a": None}], '"5"': "5", "007": "007", "": "",
              "2024-01-02": "2024-01-02", "a=b": "a=b", "C:\\new": "C:\\new", "é😀\n": "é😀\n",
              '"); print(1) #': '"); print(1) #'}
    names = [f"v{number}" for number in range(len(values))]
    write_notebook(lab, parameters(" = ".join(names) + " = None\nversion: str = '1.0'"),
                   f"print([{', '.join(names)}, version])")
    flags = [f"-p{name}={value}" for name, value in zip(names, values)]
    done = lab.cellar("run", "in.ipynb", *flags, "--parameter", "version=1.10")
    assert (done.stdout, done.stderr) == (f"{[*values.values(), '1.10']}\n", "")


def test_a_notebook_runs_on_the_kernel_that_it_names(lab):
    (lab.root / "config/cellar").mkdir(parents=True)
    (lab.root / "config/cellar/cellar.conf").write_text("[kernel.data]\npreload = wave\n")
    code = "import sys; print('wave' in sys.modules)"
    spec = {"display_name": "Python", "language": "python"}
    write_notebook(lab, code, kernelspec={"name": "cellar-data", **spec})
    assert lab.cellar("run", "in.ipynb").stdout == "True\n"
    assert lab.cellar("run", "in.ipynb", "-k", "python").stdout == "False\n"
    write_notebook(lab, code, kernelspec={"name": "cellar-elsewhere", **spec})
    done = lab.cellar("run", "in.ipynb")
    assert done.returncode != 0 and "elsewhere" in done.stderr and not done.stdout


@pytest.mark.parametrize("language, code, printed", [
    ("bash", 'echo "$a $b"', "it's $(x) [1, true]\n"),
    ("R", "cat(a, b[[1]], b[[2]])", "it's $(x) 1 TRUE"),
])
def test_parameters_in_other_languages(lab, language, code, printed):
    if not shutil.which(language):
        pytest.skip(f"{language} is missing")
    write_notebook(lab, parameters("# a, b"), code,
                   language_info={"name": language})
    assert lab.cellar("run", "in.ipynb", "-pa=it's $(x)", "-pb=[1, true]").stdout == printed


@pytest.mark.parametrize("flags, status, saying", [
    (["-p", "rate"], 2, "NAME=VALUE"),
    (["-p", "a-b=1"], 2, "not a variable's name"),
    (["-p", "rate=1", "-p", "rate=2"], 2, "twice"),
    (["-p", "rate=1,5"], 1, "rate is not text in the parameters cell"),
    (["-p", "dry=no"], 1, "dry is not text"),
    (["-p", "keys=['a']"], 1, "keys is not text"),
    (["-p", "rtae=1"], 0, "has no rtae"),
])
def test_doubtful_parameters_are_named(lab, flags, status, saying):
    write_notebook(lab, parameters("rate = 0.5  # a share\ndry = False\nkeys: list = []"))
    done = lab.cellar("run", "in.ipynb", "-o", "out.ipynb", *flags)
    assert (done.returncode, (lab.workspace / "out.ipynb").exists()) == (status, status == 0)
    assert saying in done.stderr


def test_parameters_without_a_cell_for_them(lab):
    write_notebook(lab, "n")
    done = lab.cellar("run", "in.ipynb", "-p", "n=3")
    assert done.stdout == "3\n" and 'no cell tagged "parameters"' in done.stderr


def test_displays_are_kept_updated_and_cleared(lab):
    write_notebook(lab, "print('gone')\nhandle = display(1, display_id=True, clear=True)",
                   "handle.update(2)\ndisplay({'text/html': {'a': 1}}, raw=True)")
    _, cells = execute(lab)
    assert [output.data for cell in cells for output in cell.outputs] \
        == [{"text/plain": "2"}, {"text/html": '{"a":1}'}]


def test_each_of_many_displays_shows_the_latest_with_its_id(lab, supervisor):
    write_notebook(
        lab, "for n in range(600): display(0, display_id=f'id{n % 300}')",
        "display(0, display_id='id0'), display(0, display_id='cleared')\n"
        "display(0, display_id='kept', clear=True)\n"
        "for n in range(300): display(n, display_id=f'id{n}', update=True)\n"
        "display(-1, display_id='cleared', update=True)\n"
        "display(-2, display_id='id1');")

    def shown(cells):
        return [[int(output.data["text/plain"]) for output in cell.outputs] for cell in cells]

    first = [0, -2, *range(2, 300)] * 2
    _, cells = execute(lab, "--home", lab.home, "-s", "a")
    assert shown(cells) == [first, [0, -2]]
    exported = shown(read_cells(lab.cellar("--home", lab.home, "export", "a").stdout))
    assert (exported[0], exported[1][-1]) == (first, -2)
