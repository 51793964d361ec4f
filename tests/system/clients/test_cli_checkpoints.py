"""The commands for checkpoints, durable sessions and histories."""
import nbformat
import pytest

PICTURE = ("class Picture:\n    def _repr_svg_(self): return '<svg/>'\n"
           "    def __repr__(self): return 'picture'\ndisplay(Picture())\nPicture()")


@pytest.fixture
def cellar(lab):
    """Runs the command, which starts its own supervisor, and requires a status."""
    def run(*words, status=0):
        done = lab.cellar("--home", lab.home, *words)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout.strip()
    return run


def column(table, number=0):
    return [line.split()[number] for line in table.splitlines()[1:]]


def test_checkpoints_are_taken_listed_restored_forked_and_dropped(lab, cellar):
    path = lab.write("one", "1")
    cellar("exec", "-s", "a", "x = 1")
    first = cellar("checkpoint", "a")
    path.write_text("2")
    second = cellar("checkpoint", "-s", "a")
    assert column(cellar("checkpoints", "a")) == [first, second]
    assert "--overwrite" in cellar("restore", "a", first, status=1)
    assert cellar("fork", "a", "b", "--from", first) == "b"
    assert (cellar("exec", "-s", "b", "print(open('one').read())"), path.read_text()) == ("1", "2")
    cellar("restore", "a", first, "--overwrite")
    assert path.read_text() == "1"
    assert "head" in cellar("drop", "a", first, status=1)
    cellar("drop", "a", second)
    assert column(cellar("checkpoints", "a")) == [first]


def test_a_snapshot_with_files(lab, cellar):
    path = lab.write("one", "1")
    cellar("exec", "-s", "a", "x = 1")
    taken = cellar("snapshot", "a", "--files")
    cellar("exec", "-s", "a", "x = 2; open('one', 'w').write('2')")
    assert cellar("exec", "-s", cellar("fork", "a", "--from", taken), "x") == "1"
    cellar("restore", "a", taken, "--overwrite")
    assert (cellar("exec", "-s", "a", "x"), path.read_text()) == ("1", "1")


def test_what_is_kept_is_found_with_no_supervisor_running(lab, cellar):
    cellar("exec", "-s", "a", "x = 1")
    cellar("close", "--keep", "a")
    cellar("shutdown")
    assert column(cellar("ls"), 2) == ["stopped"]
    assert "`cellar exec -s NAME ''` resumes" in cellar("fork", "a", status=1)
    assert "resumed" in cellar("exec", "-s", "a", "x", status=1)
    cellar("shutdown")
    cellar("close", "a")
    assert column(cellar("ls")) == []


def test_a_durable_session_outlasts_a_shutdown(cellar):
    assert "needs -s" in cellar("exec", "--durable", "1", status=2)
    cellar("exec", "-s", "a", "--durable", "x = 42")
    cellar("exec", "-s", "plain", "1")
    assert "not durable" in cellar("exec", "-s", "plain", "--durable", "1", status=1)
    cellar("shutdown")
    assert column(cellar("ls")) == ["a"]
    assert cellar("exec", "-s", "a", "--durable", "x") == "42"


def test_export_writes_a_valid_notebook_of_every_page(lab, supervisor, cellar):
    session = supervisor.open(session="a")
    sources = ["import sys\nprint('out'); print('é', file=sys.stderr)\n6 * 7", PICTURE, "1 / 0",
               "", *(f"#{number}" + "x" * 600_000 for number in range(3))]
    for source in sources:
        session.run(source)
    cellar("close", "--keep", "a")
    cellar("export", "a", "-o", "a.ipynb")
    text = (lab.workspace / "a.ipynb").read_text()
    assert cellar("export", "a") == text.strip()
    notebook = nbformat.reads(text, nbformat.NO_CONVERT)
    nbformat.validate(notebook)
    assert [cell.source for cell in notebook.cells] == sources
    (out, err, result), (shown, drawn), (error,) = (cell.outputs for cell in notebook.cells[:3])
    assert (out.text, err.text, result.data["text/plain"]) == ("out\n", "é\n", "42")
    assert shown.data["image/svg+xml"] == drawn.data["image/svg+xml"] == "<svg/>"
    assert error.ename == "ZeroDivisionError"
    assert notebook.metadata.kernelspec.name == "cellar-python"
    assert "no session" in cellar("export", "b", "-o", "b.ipynb", status=1)
    assert "cannot write" in cellar("export", "a", "-o", "none/a.ipynb", status=1)


def test_an_exported_notebook_runs(cellar):
    cellar("exec", "-s", "a", "-k", "bash", "echo $((6 * 7))")
    cellar("export", "a", "-o", "a.ipynb")
    assert cellar("run", "a.ipynb") == "42"


@pytest.mark.parametrize("name", ["d/x.sh", "it's $(touch ran) `é`\\n.sh"])
def test_a_shell_script_knows_its_name(lab, cellar, name):
    lab.write(name, 'printf %s "$0"')
    assert cellar("run", name) == name
    assert not (lab.workspace / "ran").exists()


@pytest.mark.parametrize("words", ["get a one -", "put a one two"])
def test_files_are_moved_with_no_supervisor_running(lab, cellar, words):
    lab.write("one", "1")
    cellar("exec", "-s", "a", "1")
    cellar("close", "--keep", "a")
    cellar("shutdown")
    assert (cellar(*words.split()) or (lab.workspace / "two").read_text()) == "1"
