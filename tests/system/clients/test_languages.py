"""Clients take the description of each language from `hello`, and cope with none."""
import nbformat
import pytest
from nbformat import v4

from frame_proxy import rewriting


def describing(lab, supervisor, languages):
    """The flags that reach a supervisor whose `hello` has these languages."""
    field = "frame['languages']"
    change = f"del {field}" if languages is None else f"{field} = {languages!r}"
    return "--socket", rewriting(lab, supervisor, f"if 'features' in frame: {change}")


def test_each_language_has_a_kernel_that_runs_its_version_code(client):
    hello = client.ask("hello")
    assert "languages" in hello["features"]
    assert [row["name"] for row in hello["languages"]] == hello["kernels"]
    for row in hello["languages"]:
        session = client.open(kernel=row["name"])
        assert session.stdout(row["version_code"])[0].isdigit()


def test_run_learns_an_extension_and_a_comment(lab, supervisor, client):
    python, *others = client.ask("hello")["languages"]
    flags = describing(lab, supervisor, [python | {"extensions": [".snake"], "comment": "##"},
                                         *others])
    lab.write("s.snake", "1\n## %%\n2\n# %%\n3\n")
    done = lab.cellar(*flags, "run", "s.snake")
    assert (done.returncode, done.stdout) == (0, "1\n3\n")
    assert "not an .ipynb, .md, .snake, .sh or .R file" in lab.cellar(*flags, "run", "s.txt").stderr


def test_run_learns_a_name_that_notebooks_use(lab, supervisor, client):
    python, *others = client.ask("hello")["languages"]
    flags = describing(lab, supervisor, [python | {"aliases": ["snake"]}, *others])
    lab.write("in.ipynb", nbformat.writes(v4.new_notebook(
        cells=[v4.new_code_cell("6 * 7")], metadata={"language_info": {"name": "Snake"}})))
    assert lab.cellar(*flags, "run", "in.ipynb").stdout == "42\n"


@pytest.mark.parametrize("languages", [None, [], [{"name": "python"}, 7], "python"])
def test_without_a_usable_description_the_built_in_one_serves(lab, supervisor, languages):
    flags = describing(lab, supervisor, languages)
    lab.write("s.sh", 'echo "$0"')
    lab.write("in.ipynb", nbformat.writes(v4.new_notebook(cells=[v4.new_code_cell("x")])))
    assert lab.cellar(*flags, "run", "s.sh").stdout == "s.sh\n"
    assert lab.cellar(*flags, "run", "in.ipynb", "-p", "x=true").stdout == "True\n"
