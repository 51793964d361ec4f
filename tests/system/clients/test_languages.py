"""Clients take the description of each language from `hello`, and cope with none."""
import json
import subprocess
import sys

import nbformat
import pytest
from nbformat import v4

# Passes frames on, but gives `hello` the `languages` in argv[3], or none for null.
REWRITER = """
import json, socket, sys, threading
def rewrite(line):
    frame = json.loads(line)
    if "features" not in frame:
        return line
    frame["languages"] = json.loads(sys.argv[3])
    if frame["languages"] is None:
        del frame["languages"]
    return json.dumps(frame).encode() + b"\\n"
def copy(source, target):
    for line in source.makefile("rb"):
        target.sendall(rewrite(line))
    target.shutdown(socket.SHUT_WR)
listener = socket.create_server(sys.argv[1], family=socket.AF_UNIX)
print(flush=True)
while True:
    client, supervisor = listener.accept()[0], socket.socket(socket.AF_UNIX)
    supervisor.connect(sys.argv[2])
    for ends in (client, supervisor), (supervisor, client):
        threading.Thread(target=copy, args=ends).start()
"""


def describing(lab, supervisor, languages):
    """The flags that reach a supervisor whose `hello` has these languages."""
    path = lab.root / "rewritten.sock"
    lab.spawn(sys.executable, "-c", REWRITER, path, supervisor.socket_path, json.dumps(languages),
              stdout=subprocess.PIPE).stdout.readline()
    return "--socket", path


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
    assert "not an .ipynb, .snake, .sh or .R file" in lab.cellar(*flags, "run", "s.txt").stderr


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
