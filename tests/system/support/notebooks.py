"""Notebooks for the tests of `cellar run`."""
import json

import nbformat
from nbformat import v4

import pythons

KERNELS = {"python": "python3", "R": "ir", "bash": "bash"}


def parameters(source):
    return v4.new_code_cell(source, metadata={"tags": ["parameters"]})


def write(lab, *cells, name="in.ipynb", language="python"):
    cells = [v4.new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    spec = {"name": KERNELS[language], "display_name": language, "language": language}
    notebook = v4.new_notebook(cells=cells, metadata={"kernelspec": spec})
    return lab.write(name, nbformat.writes(notebook))


def read(lab, name="out.ipynb"):
    """The notebook, which must be valid."""
    text = (lab.workspace / name).read_text()
    nbformat.validate(json.loads(text))
    return nbformat.reads(text, 4)


def printed(notebook):
    return "".join(output.get("text", "") for cell in notebook.cells
                   for output in cell.get("outputs", []))


def reference(lab, program, *words):
    """Runs the real papermill or jupytext."""
    done = lab.run(pythons.find("lab"), "-m", program, *words)
    assert done.returncode == 0, done.stderr
