"""`cellar run` on jupytext's files and on nbformat 3, beside the programs that define them."""
import json
import shutil

import nbformat
import pytest
from nbformat import v3, v4

import notebooks
from notebooks import parameters, printed, read, reference

LAYOUT = ("lines_to_next_cell", "cell_marker", "region_name", "papermill")

HEADER = """\
# ---
# jupyter:
#   jupytext:
#     text_representation:
#       format_name: percent
# ---
"""

BY_HAND = {
    "a.py": '''\
#!/usr/bin/env python
# ---
# title: not: YAML
# jupyter:
#   jupytext: {text_representation: {extension: .py, format_name: percent}}
#   kernelspec: {name: python3, language: python, display_name: Python 3}
# ---

import os

# %% A title [markdown] key="a b" other={"x": [1, null]}
# # Heading
#
#text

# %% [md]
"""
In quotes
"""


#%% tags=['parameters'] flag=True .attribute
n = 1



# %% {"tags": ["x"]}
for i in []:
    # %time i
    # !echo a \\
    # b
    pass
# %time 1 # noescape
# %% active="py"
print("only in the script")
# %% tags=["active-ipynb"]
# print("only in the notebook")
# %%
''',
    "hydrogen.py": "# %%\n%time 1\n# !rm x\n",
    "a.md": """\
# Title

```json
{"not": "run"}
```


After two blank lines.

    ```python
    indented
    ```

Text.

```python tags=["parameters"]
n = 1
```
```bash
echo magic
```

```python .noeval
not run
```

<!-- #region title="x" -->
```python
not run
```
<!-- #endregion -->

```python active="md"
raw
```
""",
    "myst.md": """\
---
kernelspec: {name: python3, language: python, display_name: Python 3}
---

```python
not run
```

````{note}
```{code-cell}
nested
```
````

+++ {"tags": ["x"]}

Prose

```{code-cell} ipython3
:tags: [parameters, hide-input]

n = 1
```

```{code-cell}
---
mystnb:
  image: {width: 200px}
---
n
```
""",
}


def cells_of(notebook):
    return [(cell.cell_type, cell.source,
             {key: value for key, value in cell.metadata.items()
              if key not in LAYOUT and value != []})
            for cell in notebook.cells]


def convert(lab, name):
    done = lab.cellar("run", name, "out.ipynb", "--prepare-only")
    assert (done.returncode, done.stderr) == (0, "")
    return read(lab)


@pytest.mark.parametrize("name", BY_HAND)
def test_a_file_has_the_cells_that_jupytext_finds(lab, name):
    lab.write(name, BY_HAND[name])
    reference(lab, "jupytext", name, "-o", "theirs.ipynb")
    assert cells_of(convert(lab, name)) == cells_of(read(lab, "theirs.ipynb"))


@pytest.mark.parametrize("language, form", [
    ("python", "py:percent"), ("python", "md"), ("python", "md:myst"), ("bash", "sh:percent"),
    ("bash", "md"), ("R", "R:percent"), ("R", "md:myst"),
])
def test_what_jupytext_writes_is_read_back(lab, language, form):
    if language == "R" and not shutil.which("R"):
        pytest.skip("R is missing")
    magics = ["%matplotlib inline\n!ls\nx = !ls\nlen?\ncd data\n# %commented\n# cd is a word",
              "%%time\npass", "%%bash -x\necho 1\n# note", 's = """\n# %%\n```\n# %time\n"""',
              "def f():\n    pass"]
    notebooks.write(
        lab, v4.new_markdown_cell("# Títle\n\n\nText\n```python\nnot run\n```"), parameters("n=1"),
        v4.new_raw_cell("raw\n# text"), "", *(magics if language == "python" else []),
        v4.new_markdown_cell("a", metadata={"slideshow": {"slide_type": "-"}}),
        v4.new_markdown_cell("b"), language=language)
    name = "text." + form.split(":")[0]
    reference(lab, "jupytext", "in.ipynb", "--to", form, "-o", name)
    ours, original = convert(lab, name), read(lab, "in.ipynb")
    assert cells_of(ours) == cells_of(original)
    assert ours.metadata.kernelspec == original.metadata.kernelspec


@pytest.mark.parametrize("name, text, line", [
    ("a.py", '# %% tags=["parameters"]\nn = 1\n\n# %%\nprint(n)\n1 / 0\n', 6),
    ("a.sh", '# %% tags=["parameters"]\nn=1\n\n# %%\necho $n\n# %%\nfalse\n', 7),
    ("a.md", 'Text\n\n```python tags=["parameters"]\nn = 1\n```\n```python\nprint(n)\n1/0\n```', 8),
    ("a.md", "```{code-cell}\n:tags: [parameters]\nn = 1\n```\n"
             "```{code-cell}\nprint(n)\n1/0\n```", 7),
])
@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_parameters_output_and_the_line_of_a_failure(lab, name, text, line, encoding, newline):
    lab.write(name, text.replace("\n", newline).encode(encoding))
    assert lab.cellar("run", name).stdout == "1\n"
    assert lab.cellar("run", name, "-p", "n", "2").stdout == "2\n"
    done = lab.cellar("run", name, "-p", "n=3", "-o", "out.ipynb")
    assert done.returncode == 1 and f"{name}:{line}: cell " in done.stderr
    assert printed(read(lab)) == "3\n"


def test_comments_become_magics_only_in_a_notebook(lab):
    lab.write("a.py", HEADER + "# %%\n# !echo magic\nprint(__file__[-4:])")
    assert lab.cellar("run", "a.py").stdout == "a.py\n"
    lab.cellar("run", "a.py", "out.ipynb")
    assert printed(read(lab)).split() == ["magic", "a.py"]


@pytest.mark.parametrize("text", ["# %%\n# copy the data\n# why?", "# !rm x\n# %time 1"])
def test_comments_in_a_plain_script_stay_comments(lab, text):
    lab.write("a.py", text)
    assert convert(lab, "a.py").cells[0].source == text.removeprefix("# %%\n")


@pytest.mark.parametrize("name, text, cause", [
    ("a.py", '# %%\n# %% tags=["parameters"\n', "a.py:2: the cell's metadata"),
    ("a.py", '# %%\n# %% tags="parameters"\n', "a.py:2: the cell's tags"),
    ("a.py", "# ---\n# jupyter:\n#   a: b: c\n# ---\n", "a.py:3: not valid YAML"),
    ("a.py", HEADER.replace("percent", "light"), "jupytext --to"),
    ("a.md", "\n<!-- #raw -->\n```python\n1\n```", "a.md:2: the region has no end"),
    ("a.md", "```{code-cell}\n:tags: a: b\n```", "a.md:2: not valid YAML"),
    ("a.md", "a\n\0", "a.md:2: there is a NUL"),
    ("a.md", "```julia\n1\n```", "is in julia"),
    ("a.ipynb", '{"nbformat": 3}', '"worksheets"'),
    ("a.ipynb", '{"nbformat": 3, "worksheets": [{"cells": [{"cell_type": "code", "input": 1}]}]}',
     "source of cell 1"),
])
def test_a_bad_file_gets_its_cause(lab, name, text, cause):
    lab.write(name, text)
    done = lab.cellar("run", name, "out.ipynb")
    assert done.returncode == 1 and cause in done.stderr, done.stderr
    assert not (lab.workspace / "out.ipynb").exists()


def test_a_heading_declares_no_encoding(lab):
    lab.write("a.md", "# Geocoding: an introduction\n```python\n6 * 7\n```")
    assert lab.cellar("run", "a.md").stdout == "42\n"


def test_markdown_without_code_says_so(lab):
    done = lab.cellar("run", lab.write("a.md", "```py\n1\n```"))
    assert (done.returncode, done.stdout) == (0, "") and "has no code cells" in done.stderr


def write_version_3(lab, first):
    outputs = [
        v3.new_output("stream", output_text="a\nb\n", stream="stderr"),
        v3.new_output("pyout", output_text="1", output_html="<b>\n</b>", output_json='{"a": 1}',
                      prompt_number=4),
        v3.new_output("display_data", output_png="cG5n", metadata={"png": {"width": 5}}),
        v3.new_output("pyerr", ename="E", evalue="v", traceback=["t"])]
    sheets = [[v3.new_heading_cell("Two\nlines", level=2), v3.new_text_cell("markdown", "a\nb"),
               v3.new_code_cell(first, collapsed=True)],
              [v3.new_text_cell("raw", "r"),
               v3.new_code_cell("if x:\n    print(x)", prompt_number=4, outputs=outputs)]]
    notebook = v3.new_notebook(name="old", worksheets=[v3.new_worksheet(cells=c) for c in sheets])
    return lab.write("in.ipynb", v3.writes_json(notebook))


def test_nbformat_3_runs(lab):
    write_version_3(lab, "x = n * 2")
    assert lab.cellar("run", "in.ipynb", "out.ipynb", "-p", "n", "21").returncode == 0
    assert printed(read(lab)) == "42\n"


def test_nbformat_3_is_upgraded_as_nbformat_does_it(lab):
    expected = nbformat.read(write_version_3(lab, "1 / 0"), 4).cells
    assert lab.cellar("run", "in.ipynb", "in.ipynb", "--no-timings").returncode == 1
    cells = read(lab, "in.ipynb").cells
    cells[2].update(outputs=[], execution_count=None)
    assert [{**cell, "id": ""} for cell in cells] == [{**cell, "id": ""} for cell in expected]


def test_the_earliest_lines_have_no_newlines(lab):
    cell = {"cell_type": "code", "input": ["x = 6", "print(x * 7)"]}
    lab.write("in.ipynb", json.dumps({"nbformat": 3, "worksheets": [{"cells": [cell]}]}))
    assert lab.cellar("run", "in.ipynb").stdout == "42\n"
