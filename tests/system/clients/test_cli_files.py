"""Tracked files and isolated forks, through the command, the REPL and `cellar run`."""
import contextlib
import json
import re
import shutil

import pytest

import notebooks
from frame_proxy import OLD_FILES, PROGRESS, rewriting
from terminal import PROMPT, Terminal


def shell(lab, code, *flags, session="a"):
    done = lab.cellar("exec", "-s", session, *flags, code)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def tracked(lab):
    """The session `a`, in a workspace that has the file `kept`."""
    kept = lab.write("kept", "one\n")
    assert shell(lab, "true", "-k", "bash", "--track-files").stderr == ""
    return kept


@pytest.fixture
def terminal(lab):
    with contextlib.closing(Terminal(lab)) as made:
        yield made


@pytest.mark.parametrize("code, line", [
    ("echo two > kept; touch b a", "added a, b; modified kept"),
    ("rm kept; mkdir -p .git/o {x,y}/__pycache__; touch .git/{a,o/b} {x,y}/__pycache__/c",
     "deleted kept; also added 2 in .git/, added 2 in __pycache__/"),
    ("mkdir -p env/bin; touch env/pyvenv.cfg env/bin/python", "added 2 in env/"),
    ("mkdir -p src/made; touch src/made/{1..300} src/main.c z",
     "added 300 files in src/made/, src/main.c, z"),
    (r"touch $'a\e[2J\nb'", r"added a\x1b[2J\nb"),
])
def test_a_cell_says_what_it_changed(lab, tracked, code, line):
    done = shell(lab, code)
    assert (done.stdout, done.stderr) == ("", f"cellar: files: {line}\n")


def test_the_line_stays_short_and_counts_every_file(lab, tracked):
    line = shell(lab, f"echo {'é' * 120}{{1..9000}} | xargs touch").stderr
    named = line.count("...é")
    assert len(line) < 300 and named > 0
    assert named + sum(map(int, re.findall(r"(\d+) more", line))) == 9000


def test_the_flag_is_not_ignored_for_a_session_that_exists(lab):
    assert shell(lab, "open('b', 'w').close()", "--protect").stderr == ""
    for words in (["exec", "-s", "a", "--track-files", "1"],
                  ["exec", "-s", "a", "--track-files", "--background", "1"]):
        done = lab.cellar(*words)
        assert done.returncode == 1 and "track_files" in done.stderr
    for words in ["diff", "a"], ["undo", "--files", "a"]:
        done = lab.cellar(*words)
        assert (done.returncode, done.stdout) == (1, "") and "--track-files" in done.stderr
    assert lab.cellar("mcp", "--track-files", "--no-track-files").returncode == 2


def test_undo_takes_files_back_only_if_asked(lab, tracked):
    shell(lab, "rm kept")
    assert "files: added kept\n" in lab.cellar("undo", "--files", "a").stderr
    assert tracked.read_text() == "one\n"
    shell(lab, "rm kept")
    assert re.search("stay changed.*: kept\n", lab.cellar("undo", "a").stderr)
    assert not tracked.exists()


def test_a_piped_diff_applies_exactly(lab, tracked):
    before = shutil.copytree(lab.workspace, lab.root / "before")
    shell(lab, r"printf 'é\e[1m\r\n\ttwo' > kept; printf '\0\377' > 'a b'; touch .env")
    lab.write("theirs", "")
    done = lab.cellar("diff", "a", text=False)
    assert b"secrets: .env" in done.stderr and b"theirs" in done.stderr
    lab.run("git", "apply", input=done.stdout, text=False, cwd=before, check=True)
    assert {path.name: path.read_bytes() for path in before.iterdir()} == {
        "kept": "é\x1b[1m\r\n\ttwo".encode(), "a b": b"\0\xff"}
    assert lab.cellar("diff", "--name-only", "a").stdout == ".env\na b\nkept\n"
    assert json.loads(lab.cellar("diff", "--json", "a").stdout)["patch"] == done.stdout.decode()


def test_a_diff_sends_a_terminal_no_commands(lab, tracked, terminal):
    shell(lab, r"printf '\e[2Jtwo\r\n' > kept")
    terminal.command("cellar", "diff", "a")
    terminal.expect("-one", r"+\x1b[2Jtwo\x0d", PROMPT)


def test_isolated_forks_are_merged_unless_they_conflict(lab, tracked):
    for name in "b", "c":
        assert lab.cellar("fork", "--isolate", "a", name).stdout == f"{name}\n"
        shell(lab, f"echo {name} > kept", session=name)
    assert tracked.read_text() == "one\n" and "+b\n" in lab.cellar("diff", "b").stdout
    assert lab.cellar("merge", "b").stderr == "cellar: files: modified kept\n"
    assert lab.cellar("merge", "b").stderr == "cellar: no file was merged\n"
    done = lab.cellar("merge", "c")
    assert done.returncode == 1 and "kept" in done.stderr and tracked.read_text() == "b\n"
    assert "--isolate" in lab.cellar("merge", "a").stderr


def test_hints_in_an_isolated_fork(lab):
    shell(lab, "import errno, os")
    lab.cellar("fork", "--isolate", "a", "b", check=True)

    def hint(session, number):
        done = lab.cellar("exec", "-s", session, f"raise OSError({number}, os.strerror({number}))")
        return "".join(re.findall("hint: (.*)", done.stderr))

    assert "mv or shutil.move" in hint("b", "errno.EXDEV") and not hint("a", "errno.EXDEV")
    assert "--network" in hint("a", "errno.ENETUNREACH")
    for number in "errno.ENETUNREACH", "errno.ECONNREFUSED":
        assert "isolated fork" in (text := hint("b", number)) and "--network" not in text


@pytest.mark.parametrize("cell", ["os.remove('kept')", "if True:\n    os.remove('kept')"])
def test_the_repl_undoes_files(lab, cell):
    kept = lab.write("kept", "one\n")
    done = lab.cellar("--track-files", input=f"import os\n{cell}\n%undo --files\n")
    assert (done.returncode, done.stdout, kept.read_text()) == (0, "", "one\n")
    assert re.findall("cellar: files: (.*)", done.stderr) == ["deleted kept", "added kept"]
    done = lab.cellar(input="1\n%undo --files\n")
    assert done.returncode == 1 and "--track-files" in done.stderr


@pytest.mark.parametrize("flag", ["--ipython", "--no-ipython"])
def test_a_notebook_undoes_files(lab, flag):
    notebooks.write(lab, "open('gone', 'w').close()", "%undo --files",
                    "open('stays', 'w').close()", "%undo")
    done = lab.cellar("run", "--track-files", flag, "in.ipynb", "out.ipynb")
    assert done.returncode == 0 and re.search("stay changed.*: stays\n", done.stderr)
    assert {path.name for path in lab.workspace.iterdir()} == {"in.ipynb", "out.ipynb", "stays"}


def test_progress_is_a_passing_line_on_a_terminal_only(lab, supervisor, terminal):
    words = ["--socket", rewriting(lab, supervisor, PROGRESS), "exec", "-k", "bash"]
    done = lab.cellar(*words, "echo 1")
    assert (done.stdout, done.stderr) == ("1\n", "")
    terminal.command("cellar", *words, "until [ -e go ]; do sleep 0.01; done; echo over")
    terminal.expect(r"listing\x1b[1m: 7 files")
    lab.write("go", "")
    terminal.expect("over", PROMPT)
    assert "listing" not in terminal.screen()


def test_an_older_supervisor_is_named_as_the_cause(lab, supervisor):
    older = rewriting(lab, supervisor, OLD_FILES)
    assert lab.cellar("--socket", older, "exec", "-s", "a", "--protect", "1").returncode == 0
    for words in (["exec", "--track-files", "1"], ["mcp", "--track-files"], ["diff", "a"],
                  ["merge", "a"], ["fork", "--isolate", "a"], ["undo", "--files", "a"], ["repl"]):
        done = lab.cellar("--socket", older, *words, input="%undo --files\n")
        assert done.returncode == 1 and "needs a newer supervisor" in done.stderr, words
