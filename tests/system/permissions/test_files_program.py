"""lib/cellar/files, driven as the supervisor drives it."""
import base64
import errno
import json
import os
import resource

import pytest

import harness
import probes
from harness import fails, ok

PROGRAM = harness.BUILD / "lib/cellar/files"
DEFAULTS = {"hidden": [], "read_only": [], "writes": False, "max_bytes": 10**6}
OPS = {"read_file": {}, "list_dir": {}, "write_file": {"content": "x"},
       "edit_file": {"old": "mine", "new": "x"}}


@pytest.fixture
def root(lab):
    return lab.workspace


@pytest.fixture
def restriction():
    """A preexec_fn for the program, unless a test has `with_and_without_openat2`."""


with_and_without_openat2 = pytest.mark.parametrize(
    "restriction", [None, probes.refusing(["openat2"], errno.ENOSYS)], ids=["with", "without"])


@pytest.fixture
def files(lab, root, restriction):
    def ask(op, path, preexec_fn=restriction, **fields):
        request = json.dumps({"op": op, "root": root, "path": path, "workspace": root,
                              **DEFAULTS, **fields}, default=str)
        done = lab.run(PROGRAM, input=request, check=True, preexec_fn=preexec_fn)
        return json.loads(done.stdout)
    return ask


@pytest.fixture
def resolve(files):
    """Gives the resolved path, or the error's code."""
    def ask(path, **fields):
        answer = files("resolve", path, **fields)
        return answer["resolved"] if answer["ok"] else answer["error"]["code"]
    return ask


def refused(answer, part="", code="tool_failed"):
    fails(answer, code, part)


def links(root, targets):
    for name, target in targets.items():
        (root / name).symlink_to(target)


def test_links_and_dots_are_resolved_as_far_as_they_exist(root, resolve):
    (root / "a/b").mkdir(parents=True)
    links(root, {"deep": "a/b", "own": root / "a", "seen": "/workspace/a", "dangling": "new/x"})
    before = sorted(root.rglob("*"))
    for path, resolved in {"": ".", ".": ".", "a//b/./c": "a/b/c", "deep/../c": "a/c",
                           "own/b": "a/b", "seen/b": "a/b", "dangling": "new/x",
                           "none/../deep": "a/b", "/workspace/a": "a"}.items():
        assert resolve(path, alias="/workspace") == resolved
    assert sorted(root.rglob("*")) == before


def test_what_leaves_the_root_is_forbidden(lab, root, resolve):
    links(root, {"out": lab.root, "up": "..", "near": "/workspace2/a", "seen": "/workspace/../a"})
    for path in ("..", "../x", "a/../../x", "out/x", "up", "near", "seen", f"{root}2/x"):
        assert resolve(path, alias="/workspace") == "forbidden", path


def test_secrets_are_refused_first_however_they_are_reached(lab, root, resolve):
    links(root, {"a": ".env", "b": "a", "out": lab.root / "id_rsa", "via": "k.pem",
                 "k.pem": "plain", "keys": ".ssh"})
    for path in (".env", "x/../.ENV", "a", "b", "out", "via", "k.pem", "keys/config", "../.env"):
        assert resolve(path, workspace=None, hidden=[root]) == "secret_path", path


def test_what_a_secret_link_points_to_is_secret(root, resolve):
    links(root, {".env": "/workspace/settings", ".aws": "cloud", "py.env": "venv"})
    for path in ("settings", "cloud/config"):
        assert resolve(path, alias="/workspace") == "secret_path"
        assert resolve(path, alias="/workspace", workspace=None) == path
    assert resolve("venv/bin/python") == "venv/bin/python"


def test_hidden_and_read_only_paths(lab, root, resolve):
    (root / "home").mkdir()
    links(lab.root, {"to-home": root / "home"})
    links(root, {"home/back": "../a"})
    lists = {"hidden": [lab.root / "to-home"], "read_only": [root / "venv", lab.root]}
    for path in ("home", "home/x", "home/back"):
        assert resolve(path, **lists) == "forbidden"
    assert resolve("home2", writes=True, **lists) == "home2"
    assert resolve("venv/x", **lists) == "venv/x"
    assert resolve("venv/x", writes=True, **lists) == "forbidden"
    assert resolve("a", writes=True, system=True, **lists) == "forbidden"
    assert resolve("a", writes=True, read_only=[root]) == "forbidden"
    assert resolve("a", hidden=["relative"]) == "bad_request"


def test_system_folders_are_always_forbidden(root, resolve):
    for path in ("proc/version", "sys", "dev/null", f"proc/self/root{root}"):
        assert resolve(path, root="/") == "forbidden"
    assert resolve(str(root)[1:], root="/") == str(root)[1:]


def test_paths_that_cannot_be_resolved(root, resolve):
    links(root, {"loop": "loop", "latin": os.fsdecode(b"caf\xe9")})
    assert [resolve(path) for path in ("loop", "latin", "a/" * 3000)] == ["tool_failed"] * 3
    assert resolve("a\0b") == "bad_request"


@with_and_without_openat2
@pytest.mark.parametrize("op", OPS)
def test_a_swap_after_resolving_fails(lab, root, files, op):
    outside = lab.root / "outside"
    outside.mkdir()
    (outside / "f").write_text("mine")
    links(root, {"folder": outside, "file": outside / "f"})
    for path in ("folder", "folder/f", "folder/new/f", "file", "../outside/f", outside / "f", ".."):
        for append in (False, True):
            refused(files(op, path, append=append, **OPS[op]))
    assert [(each.name, each.read_text()) for each in outside.iterdir()] == [("f", "mine")]


@with_and_without_openat2
@pytest.mark.parametrize("op", OPS)
def test_a_fifo_is_refused_at_once(root, files, op):
    os.mkfifo(root / "pipe")
    for append in (False, True):
        refused(files(op, "pipe", append=append, **OPS[op]), "pipe: ")
    assert (root / "pipe").is_fifo()


def test_reading_in_pieces(root, files):
    (root / "f").write_text("a\0中z")
    assert ok(files("read_file", "f"))["result"] == {"content": "a\0中z", "size": 6}
    assert files("read_file", "f", offset=2, length=3)["result"] == {"content": "中", "size": 6}
    assert files("read_file", "f", offset=10**30)["result"]["content"] == ""
    refused(files("read_file", "f", length=3), "byte 2")
    refused(files("read_file", "f", offset=3), "byte 3")
    refused(files("read_file", "f", offset=-1), "offset", "bad_request")
    refused(files("read_file", "f", encoding="latin-1"), "encoding", "bad_request")
    refused(files("read_file", "none"), "No such file")
    refused(files("read_file", ""), "Is a directory")


def test_the_cap_counts_the_json_of_the_result(root, files):
    (root / "f").write_text("\1" * 100)
    size = len(json.dumps(ok(files("read_file", "f"))["result"], separators=",:"))
    ok(files("read_file", "f", max_bytes=size))
    refused(files("read_file", "f", max_bytes=size - 1), "offset and length", "limit")
    os.truncate(root / "f", 2**36)
    refused(files("read_file", "f"), "offset and length", "limit")
    refused(files("list_dir", ".", max_bytes=20), "too many", "limit")


def test_listing(root, files):
    (root / "b").write_text("12345")
    os.utime(root / "b", (0, 1000))
    (root / "a").mkdir()
    links(root, {"c": "a"})
    os.mkfifo(root / "d")
    entries = ok(files("list_dir", ""))["result"]["entries"]
    assert [each["type"] for each in entries] == ["directory", "file", "symlink", "other"]
    assert entries[1] == {"name": "b", "type": "file", "size": 5, "mtime": 1000}
    assert files("list_dir", "a")["result"] == {"entries": []}


def test_a_write_replaces_the_whole_file_and_keeps_its_mode(root, files):
    assert ok(files("write_file", "a/b/f", content="中\0"))["result"] == {"bytes": 4}
    file = root / "a/b/f"
    file.chmod(0o751)
    with file.open() as reader:
        ok(files("write_file", "a/b/f", content=""))
        assert reader.read() == "中\0"
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("", 0o751)
    assert os.listdir(file.parent) == ["f"]


def test_binary_pieces_are_appended_in_place(root, files):
    piece, inodes = bytes(range(256)), set()
    for _ in range(3):
        ok(files("write_file", "d/f", content=base64.encodebytes(piece).decode(),
                 encoding="base64", append=True))
        inodes.add((root / "d/f").stat().st_ino)
    assert len(inodes) == 1
    assert base64.b64decode(files("read_file", "d/f", encoding="base64")["result"]["content"]) \
        == piece * 3


def test_a_write_that_fails_changes_nothing(root, files):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    (root / "f").write_text("mine")
    for append in (False, True):
        refused(files("write_file", "f", small_files, content="x" * 200, append=append), "large")
    for content in ("a", "!!!!", "YQ==YQ==", "YQ\0=="):
        refused(files("write_file", "f", content=content, encoding="base64"), "not base64")
    refused(files("write_file", "f", content="\ud800"), "surrogate")
    assert (os.listdir(root), (root / "f").read_text()) == (["f"], "mine")


def test_an_edit_needs_exactly_one_match(root, files):
    (root / "f").write_text("aaa one\r\n")
    for old, cause in {"two": "is not in", "aa": "more than once", "": "empty"}.items():
        refused(files("edit_file", "f", old=old, new="x"), cause)
    assert ok(files("edit_file", "f", old="one", new="中"))["result"] == {"bytes": 9}
    assert (root / "f").read_bytes() == "aaa 中\r\n".encode()
    (root / "f").write_bytes(b"one \xff")
    refused(files("edit_file", "f", old="one", new="x"), "not UTF-8")


@pytest.mark.parametrize("before, old, new, after", [
    ("one\r\ntwo\r\nthree\r\n", "one\ntwo", "1\n2", "1\r\n2\r\nthree\r\n"),
    ("one\r\ntwo\r\n", "one\r\ntwo", "1\r\n2", "1\r\n2\r\n"),
    ("one\r\ntwo\r\n", "one\r\ntwo", "1\n2", "1\r\n2\r\n"),
    ("one\ntwo\n", "one\r\ntwo", "1\r\n2", "1\n2\n"),
    ("one\rtwo\r", "one\ntwo", "1\n2\n3", "1\r2\r3\r"),
    ("\ufeffone\r\n中\r\n", "one\n中", "1\n丮", "\ufeff1\r\n丮\r\n"),
    ("a\r\nb\r\nc\r\n", "b\n", "", "a\r\nc\r\n"),
    # New lines, where `old` has none.
    ("a\r\nb\r\n", "a", "1\n2", "1\r\n2\r\nb\r\n"),
    ("a\nb\r\nc", "c", "1\n2\n", "a\nb\r\n1\r\n2\r\n"),
    ("a", "a", "1\r\n2\n", "1\r\n2\n"),
    # `old` begins or ends inside a CRLF.
    ("a\r\nb\r\n", "\nb", "", "a\r\n"),
    ("a\r\nb\r\n", "\nb", "!\nc\nd", "a!\r\nc\r\nd\r\n"),
    ("a\r\nb\r\n", "a\r", "1\n2\r", "1\r\n2\r\nb\r\n"),
    # In a file with both kinds, each line keeps its own.
    ("a\r\nb\nc\r\nd\n", "a\nb\nc\nd\n", "1\n2\n3\n4\n", "1\r\n2\n3\r\n4\n"),
    ("a\r\nb\nc\r\nd\n", "a\nb\nc\nd\n", "a\nc\nd\n", "a\r\nc\r\nd\n"),
    ("a\r\nb\nc\r\n", "a\nb\nc\n", "a\nnew\nb\nc\n", "a\r\nnew\nb\nc\r\n"),
    ("a\r\nb\na\nb\n", "a\nb", "x", "a\r\nb\nx\n"),
    # In a file that has an LF, a CR alone is text.
    ("10%\r99%\nb\n", "10%", "1\n2\r3", "1\n2\r3\r99%\nb\n"),
    # An edit of nothing but line ends is meant.
    ("a\r\nb\r\n", "a\r\nb\r\n", "a\nb\n", "a\nb\n"),
    ("a\nb\n", "a\n", "a\r\n", "a\r\nb\n"),
    ("a\r\nb\r\n", "a\nb", "a\nb", "a\r\nb\r\n"),
])
def test_an_edit_matches_any_line_ends_and_keeps_the_files(root, files, before, old, new, after):
    (root / "f").write_bytes(before.encode())
    assert ok(files("edit_file", "f", old=old, new=new))["result"]["bytes"] == len(after.encode())
    assert (root / "f").read_bytes().decode() == after


@pytest.mark.parametrize("text, cause", [
    (b"a\r\nb\r\nc a\r\nb\r\nc", "more than once"), (b"a\r\nb\nc a\nb\r\nc", "more than once"),
    (b"a\rb\rc\n", "is not in")])
def test_an_edit_across_line_ends_needs_exactly_one_match(root, files, text, cause):
    (root / "f").write_bytes(text)
    refused(files("edit_file", "f", old="a\nb\nc", new="x"), cause)
    assert (root / "f").read_bytes() == text


@pytest.mark.parametrize("obstacle, content, saying", [
    ("mount --bind disk/f $PWD/mounted", "new", ""),
    ("chmod 555 disk", "x" * 100_000, "No space left")], ids=["mount point", "full disk"])
def test_a_write_in_place_is_whole_or_absent(lab, root, obstacle, content, saying):
    path = "disk/f" if saying else "mounted"
    script = f"""mkdir disk; touch mounted; mount -t tmpfs -o size=16k tmpfs disk
                 printf mine >disk/f; {obstacle}; {PROGRAM}; cat disk/f"""
    request = json.dumps({"op": "write_file", "root": str(root), "path": path, "content": content})
    done = lab.run("unshare", "--map-root-user", "--mount", "sh", "-ec", script, input=request,
                   check=True)
    answer, text = done.stdout.split("\n")
    assert saying in answer and text == ("mine" if saying else content)
