"""Folders in `cellar put` and `get`, and in the Python package's methods of those names."""
import os
import resource
import sys

import pytest

import common
import frame_proxy
from harness import ROOT, ok
from tool_calls import grant, serve_with_grants

ODD = ["a b", "-rf", "é中😀", "new\nline", 'q"\\', "*", "...", "~", "n" * 255]

PACKAGE = """
import sys
sys.path.insert(0, sys.argv[1])
import cellar
socket, command, source, destination = sys.argv[2:]
session = cellar.Session("s", supervisor=cellar.Supervisor.connect(socket), create=False)
try:
    getattr(session, command)(source, destination)
except cellar.Error as error:
    sys.exit(str(error))
"""


def command(lab, socket, name, *words, **options):
    return lab.cellar("--socket", socket, name, "s", *words, **options)


def package(lab, socket, name, *words, **options):
    return lab.run(sys.executable, "-Bc", PACKAGE, ROOT / "client/python", socket, name, *words,
                   **options)


with_both = pytest.mark.parametrize("copy", [command, package])


def succeeds(done):
    assert (done.returncode, done.stderr) == (0, "")


def contents(top):
    """For each path below: None for a folder, or a file's bytes and whether it is executable."""
    return {str(path.relative_to(top)): None if path.is_dir() else (
        path.read_bytes(), bool(path.stat().st_mode & 0o100)) for path in top.rglob("*")}


@pytest.fixture
def supervisor(lab):
    return lab.serve("--max-output", 1000)


@pytest.fixture
def theirs(lab, client):
    """The workspace of the session `s`."""
    (folder := lab.root / "theirs").mkdir()
    client.open(session="s", workspace=str(folder))
    return folder


@with_both
@pytest.mark.parametrize("place, durable", [("there", False), ("/tmp/there", True)])
def test_a_folder_goes_there_and_back(lab, supervisor, copy, place, durable):
    session = supervisor.open(session="s", durable=durable)
    for name in ODD:
        lab.write(f"tree/{name}/{name}", name)
    for name, size in ("none", 0), ("big", 3_500_000), ("exact", 1_009_000), ("mebibyte", 2**20):
        lab.write(f"tree/{name}", os.urandom(size))
    lab.write("tree/bin/run", "#!/bin/sh\necho ran").chmod(0o755)
    lab.write("tree/.hidden", "")
    (lab.workspace / "tree/empty/too").mkdir(parents=True)
    succeeds(copy(lab, supervisor.socket_path, "put", "tree", place))
    assert session.stdout(f"import os\n_ = os.system('{place}/bin/run')") == "ran\n"
    succeeds(copy(lab, supervisor.socket_path, "get", place, "back"))
    assert contents(lab.workspace / "back") == contents(lab.workspace / "tree")


@pytest.mark.time_limit(300)
def test_more_files_than_descriptors(lab, supervisor, theirs):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    for number in range(300):
        lab.write(f"tree/{number % 100}/{number}", str(number))
    succeeds(command(lab, supervisor.socket_path, "put", "tree", preexec_fn=limit))
    succeeds(command(lab, supervisor.socket_path, "get", "tree", "back", preexec_fn=limit))
    assert contents(lab.workspace / "back") == contents(lab.workspace / "tree")


@pytest.mark.parametrize("words, lands", [
    (["d"], "d/a"), (["d/"], "d/a"), (["d", "."], "d/a"), (["d", "e"], "e/a"),
    (["d", "e/"], "e/d/a"), (["d/."], "d/a"), (["."], "d/a"), ([".", "e/"], "e/d/a")])
def test_where_a_put_lands(lab, supervisor, theirs, words, lands):
    lab.write("d/a", "")
    succeeds(command(lab, supervisor.socket_path, "put", *words))
    assert [path for path, file in contents(theirs).items() if file] == [lands]


@pytest.mark.parametrize("words, lands", [
    (["d"], "d/a"), (["d/"], "d/a"), (["d", "new"], "new/a"), (["d", "old"], "old/d/a"),
    (["."], "d/a"), (["d/..", "old"], "old/d/a")])
def test_where_a_get_lands(lab, supervisor, theirs, words, lands):
    (lab.workspace / "old").mkdir()
    (theirs / "d").mkdir()
    (theirs / "d/a").touch()
    succeeds(command(lab, supervisor.socket_path, "get", *words))
    assert [path for path, file in contents(lab.workspace).items() if file] == [lands]


def test_a_folder_cannot_go_to_standard_output(lab, supervisor, theirs):
    done = command(lab, supervisor.socket_path, "get", ".", "-")
    assert done.returncode == 1 and "is a folder" in done.stderr


@with_both
@pytest.mark.parametrize("name", ["put", "get"])
def test_what_is_not_copied_is_named(lab, supervisor, theirs, copy, name):
    source, target = (lab.workspace, theirs) if name == "put" else (theirs, lab.workspace)
    (top := source / "d").mkdir()
    for file in "kept", "\ufffd", "server.pem", ".ssh/config", "bad\udcff":
        (top / file).parent.mkdir(exist_ok=True)
        (top / file).write_text("text")
    (top / "link").symlink_to("kept")
    (top / "up").symlink_to("..")
    os.mkfifo(top / "fifo")
    done = copy(lab, supervisor.socket_path, name, "d", "d", errors="replace")
    assert done.returncode == 1
    for skipped in "server.pem", ".ssh", "bad", "link", "up", "fifo":
        assert skipped in done.stderr
    assert set(contents(target)) == {"d", "d/kept", "d/\ufffd"}


@with_both
def test_a_copy_into_the_folder_itself_ends(lab, supervisor, copy):
    supervisor.open(session="s", workspace=str(lab.workspace))
    lab.write("d/in/a", "")
    succeeds(copy(lab, supervisor.socket_path, "put", "d", "d/in"))
    assert set(contents(lab.workspace / "d")) == {"in", "in/a", "in/in", "in/in/a"}


@with_both
def test_a_get_follows_no_link_in_its_destination(lab, supervisor, theirs, copy):
    (outside := lab.root / "outside").mkdir()
    (outside / "file").write_text("mine")
    for name in "folder/file", "file", "private":
        (theirs / name).parent.mkdir(exist_ok=True)
        (theirs / name).write_text("theirs")
    (lab.workspace / "folder").symlink_to(outside)
    (lab.workspace / "file").symlink_to(outside / "file")
    lab.write("private", "old").chmod(0o700)
    done = copy(lab, supervisor.socket_path, "get", ".", ".")
    assert done.returncode == 1 and "folder" in done.stderr
    assert (lab.workspace / "file").read_text() == "theirs"
    assert (lab.workspace / "private").stat().st_mode & 0o777 == 0o600
    done = command(lab, supervisor.socket_path, "get", "folder")
    assert done.returncode == 1 and "symbolic link" in done.stderr
    assert contents(outside) == {"file": (b"mine", False)}


@with_both
@pytest.mark.parametrize("name", ["../escaped", "{root}/escaped", "..", ""])
def test_a_get_trusts_no_name(lab, supervisor, theirs, copy, name):
    (theirs / "a").write_text("theirs")
    socket = frame_proxy.rewriting(lab, supervisor, f"""
for entry in (frame.get("result") or dict()).get("entries", ()):
    entry["name"] = {name.format(root=lab.root)!r}
if "escaped" in frame.get("arguments", dict()).get("path", ""):
    frame["arguments"]["path"] = "a"
""")
    done = copy(lab, socket, "get", ".", "out")
    assert done.returncode == 1 and "no file can have that name" in done.stderr
    assert not list(lab.root.rglob("escaped"))


@with_both
def test_each_file_needs_its_own_grant(lab, copy):
    for tool in "read_file", "list_dir", "write_file", "make_dir":
        grant(lab, tool, tool)
    grant(lab, "deny", "read_file", "deny", paths=["d/b"])
    supervisor = serve_with_grants(lab)
    supervisor.open(session="s")
    for name in "abc":
        lab.write(f"d/{name}", name)
    succeeds(copy(lab, supervisor.socket_path, "put", "d", "d"))
    done = copy(lab, supervisor.socket_path, "get", "d", "back")
    assert done.returncode == 1 and "denies read_file on d/b" in done.stderr
    assert set(contents(lab.workspace / "back")) == {"a", "c"}


def test_immediate_does_not_wait_for_a_cell(lab, supervisor):
    session = supervisor.open(session="s")
    ok(session.run("open('log', 'w').write('so far')"))
    cell = session.start_running(common.awaiting("d/go"))
    assert command(lab, supervisor.socket_path, "get", "--immediate", "log", "-").stdout == "so far"
    lab.write("d/go", "")
    succeeds(command(lab, supervisor.socket_path, "put", "--immediate", "d"))
    ok(session.finish(cell))
    ok(session.ask("close", keep=True))
    assert command(lab, supervisor.socket_path, "get", "--immediate", "log", "-").stdout == "so far"
