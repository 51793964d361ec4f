"""A file tool may do what its session's cells may do, no more and no less."""
import os
import struct

import pytest

import common
import probes
from harness import fails, ok
from tool_calls import grant, serve_with_grants, settling, start_tool, tool, web_server

STRANGER = 12345
ACL = "system.posix_acl_access"
DENIED = "Permission denied; a tool has only the permissions that a cell has"

# The file's mode and owner, its folder's, and whether a confined cell may read it and write it.
CASES = {
    "own": (0o640, "own", 0o755, "own", True, True),
    "read-only": (0o444, "own", 0o755, "own", True, False),
    "write-only": (0o200, "own", 0o755, "own", False, True),
    "in-read-only-folder": (0o644, "own", 0o555, "own", True, True),
    "in-closed-folder": (0o644, "own", 0o600, "own", False, False),
    "strangers": (0o644, "other", 0o755, "own", True, False),
    "strangers-private": (0o600, "other", 0o755, "own", False, False),
    "strangers-shared": (0o666, "other", 0o755, "own", True, True),
    "in-strangers-sticky-folder": (0o666, "other", 0o1777, "other", True, True),
    "in-strangers-closed-folder": (0o666, "own", 0o700, "other", False, False),
}


def arrange(lab, name, mode, owner, folder_mode, folder_owner):
    ids = {"own": lab.workspace.stat().st_uid, "other": STRANGER}
    file = lab.write(f"{name}/f", "old")
    for path, bits, whose in (file, mode, owner), (file.parent, folder_mode, folder_owner):
        os.chown(path, ids[whose], ids[whose])
        path.chmod(bits)
    return file


def status(file):
    found = file.stat()
    return oct(found.st_mode), found.st_uid, found.st_gid


@common.needs_root
@pytest.mark.parametrize("user", ["root", "ordinary"])
@pytest.mark.parametrize("isolation", [
    "namespaces", pytest.param("landlock", marks=probes.needs_landlock), "none"])
def test_tools_and_cells_have_the_same_permissions(lab, monkeypatch, user, isolation):
    options = common.ordinary_user(lab, monkeypatch) if user == "ordinary" else {}
    if isolation == "landlock":
        options["preexec_fn"] = probes.refusing(["unshare"])
    supervisor = lab.serve("--sandbox", "off" if isolation == "none" else "auto", **options)
    session = probes.start(supervisor, isolation, workspace=str(lab.workspace))

    def check(allowed, code, name, **arguments):
        assert session.run(code)["ok"] is allowed, code
        answer = tool(session, name, **arguments)
        assert answer["ok"] is allowed, (name, arguments, answer["error"])
        assert allowed or DENIED in answer["error"]["message"]

    for name, (*layout, reads, writes) in CASES.items():
        file, path = arrange(lab, name, *layout), f"{name}/f"
        before, folder_mode = status(file), layout[2]
        lists, adds = "closed" not in name, folder_mode in (0o755, 0o1777)
        if (user, isolation) == ("root", "none"):
            reads = writes = lists = adds = True
        check(reads, f"open({path!r}).close()", "read_file", path=path)
        check(reads and writes, f"open({path!r}, 'r+').close()", "edit_file", path=path,
              old="old", new="edited")
        opening = f"os.close(os.open({path!r}, os.O_WRONLY))"
        check(writes, opening, "write_file", path=path, content="n")
        check(writes, opening, "write_file", path=path, content="!", append=True)
        assert (file.read_text(), status(file)) == ("n!" if writes else "old", before), name
        check(lists, f"os.stat({path!r})", "list_dir", path=name)
        check(adds, f"os.mkdir('{name}/c')", "write_file", path=f"{name}/d/new", content="")
        check(adds, f"os.mkdir('{name}/e')", "write_file", path=f"{name}/new", content="")
        assert len(os.listdir(file.parent)) == (5 if adds else 1)


def test_every_way_of_writing_respects_a_read_only_file(lab, supervisor):
    session = supervisor.open(session="s", workspace=str(lab.workspace))
    run = ok(session.run("print('output')"))["run"]
    path = ok(tool(session, "save_output", run=run))["result"]["path"]
    (file := lab.write(path, "mine")).chmod(0o444)
    fails(tool(session, "save_output", run=run), "tool_failed", DENIED)
    with web_server() as web:
        call = start_tool(session, "web_download", url=web.url, path=path)
        fails(session.client.response(call, settling(supervisor, "approve")), "tool_failed", DENIED)
    put = lab.cellar("--home", lab.home, "put", "s", "-", path, input="theirs")
    assert put.returncode == 1 and DENIED in put.stderr
    assert file.read_text() == "mine"


@common.needs_root
def test_a_link_in_a_closed_folder_is_not_followed(lab, session):
    lab.write("public", "text")
    closed = arrange(lab, "closed", 0o644, "other", 0o700, "other").parent
    (closed / "link").symlink_to("../public")
    fails(session.run("open('closed/link')"), "exception", "Permission denied")
    fails(tool(session, "read_file", path="closed/link"), "tool_failed", DENIED)


@common.needs_root
def test_a_grant_does_not_lend_roots_capabilities(lab):
    private = arrange(lab, "notes", 0o600, "other", 0o755, "other")
    grant(lab, "notes", "read_file", paths=[private.parent])
    session = serve_with_grants(lab).open()
    fails(tool(session, "read_file", path=str(private)), "tool_failed", DENIED)
    private.chmod(0o644)
    ok(tool(session, "read_file", path=str(private)))


def test_a_download_reaches_a_file_in_a_read_only_folder(lab, supervisor, session):
    (file := lab.write("d/f", "a longer text")).parent.chmod(0o555)
    with web_server() as web:
        call = start_tool(session, "web_download", url=web.url, path="d/f")
        ok(session.client.response(call, settling(supervisor, "approve")))
    assert file.read_text() == "page"


def test_a_replaced_file_keeps_its_access_control_list(lab, session):
    # The owner and a stranger may write. The group may not read, though the mode shows rw-.
    entries = [(1, 6, -1), (2, 6, STRANGER), (4, 0, -1), (16, 6, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    listed, plain = lab.write("listed", "old"), lab.write("d/plain", "old")
    try:
        os.setxattr(listed, ACL, acl)
    except OSError as error:
        pytest.skip(f"this file system has no access control lists: {error}")
    os.setxattr(plain.parent, "system.posix_acl_default", acl)
    for path in "listed", "d/plain":
        ok(tool(session, "write_file", path=path, content="new"))
    assert os.getxattr(listed, ACL) == acl
    assert ACL not in os.listxattr(plain)
