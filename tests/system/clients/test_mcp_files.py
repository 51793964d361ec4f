"""What `cellar mcp` tells a model of its files, and how it takes them back."""
import re
import shutil

import pytest

import mcp_hosts
from frame_proxy import OLD_FILES, PROGRESS, rewriting

connect = mcp_hosts.connect
pytestmark = pytest.mark.time_limit(300)

# As an older supervisor on a backend does, behind one that knows the field.
REFUSING = """
if frame["type"] == "open" and "track_files" in frame:
    frame["track_files"] = "refused"
"""


def bash(host, code):
    return host.ok("execute", language="bash", code=code)


def test_results_say_what_changed(connect):
    host = connect()
    assert bash(host, "echo hi; touch a") == "hi\n[files: added a]\n"
    assert host.ok("write_file", path="b", content="1") == "wrote 1 bytes\n[files: added b]\n"
    assert host.ok("edit_file", path="b", old="1", new="2").endswith("[files: modified b]\n")
    assert "[files: deleted a]\n" in host.fails("execute", code="import os; os.remove('a'); 1 / 0")
    run = host.background("open('c', 'w').close()")
    assert host.ok("wait", run=run) == "[files: added c]\n"
    assert host.ok("wait", run=run, cursor="start") == "[files: added c]\n[the run has ended]\n"


def test_undo_takes_back_the_files_of_cells_alone(lab, connect):
    kept = lab.write("tests/a.py", "n = 1\n")
    host = connect()
    assert "files stay changed unless" in host.result(host.send("getInstructions"))
    bash(host, "rm -r tests")
    host.ok("write_file", path="note", content="1", session="bash")
    assert "[files: added tests/a.py]" in host.ok("undo", files=True)
    assert kept.read_text() == "n = 1\n" and (lab.workspace / "note").exists()
    bash(host, "rm -r tests")
    assert re.search(r"stay changed.*: tests/a.py\]", host.ok("undo", session="bash"))


def test_the_diff_of_all_sessions_is_one_patch(lab, connect):
    for name in "first", "second", "replaced", "edited":
        lab.write(name, "0\n")
    host = connect()
    assert host.ok("diff") == "[the patch is empty]\n"
    lab.write("edited", "the user's\n")
    before = shutil.copytree(lab.workspace, lab.root / "before")
    host.ok("write_file", path="first", content="python\n", append=True)
    bash(host, "echo bash | tee -a first second edited new; rm replaced")
    for name in "second", "edited", "new", "replaced":
        host.ok("write_file", path=name, content="python\n", append=True)
    patch, note = host.ok("diff").split("[files: ")
    assert note.startswith("added new; modified edited, first, replaced, second]\n")
    assert note.endswith("build on them: edited]\n")
    lab.run("git", "apply", input=patch, cwd=before, check=True)
    assert lab.run("diff", "-r", before, lab.workspace).returncode == 0
    own = host.ok("diff", session="python")
    assert " bash\n+python\n" in own and "+0\n" not in own


def test_a_long_diff_comes_in_pieces_without_binary_contents(lab, connect):
    host = connect("--max-output", "200")
    bash(host, "seq -f é%g 300 > long; head -c 5000 /dev/urandom | tee one > two")
    patch, offset = "", 0
    while offset is not None:
        piece, notes = host.ok("diff", offset=offset).split("[", 1)
        assert len(piece) <= 200 and piece.endswith("\n")
        patch += piece
        offset = int(more[1]) if (more := re.search(r"go on from offset (\d+)", notes)) else None
    assert re.findall(r"^\+é(\d+)$", patch, re.M) == [str(n) for n in range(1, 301)]
    assert patch.count("(binary contents are not shown)\n") == 2 and "literal" not in patch
    assert f"only {len(patch)} characters" in host.ok("diff", offset=10**6)


@pytest.mark.parametrize("rewrite, flags, cause", [
    ("", ["--no-track-files"], "--no-track-files"), (OLD_FILES, [], "needs a newer supervisor"),
    (REFUSING, [], "backend refuses")], ids=["flag", "older", "refusing"])
def test_without_tracking_it_works_and_says_why(lab, supervisor, connect, rewrite, flags, cause):
    host = connect("--socket", rewriting(lab, supervisor, rewrite), *flags)
    assert bash(host, "x=1; touch a") == "[no output]"
    assert cause in host.result(host.send("getInstructions"))
    assert cause in host.fails("diff") and cause in host.fails("undo", session="bash", files=True)
    assert "x=1" in host.ok("undo", session="bash", files=False)


def test_a_wait_for_the_workspace_is_progress(lab, supervisor, connect):
    host = connect("--socket", rewriting(lab, supervisor, PROGRESS))
    cell = host.start("execute", language="bash", code="until [ -e go ]; do sleep 0.01; done")
    assert host.next(cell)["progress"]["message"] == "listing: 7 files"
    lab.write("go", "")
    assert "listing" not in host.text(cell)
