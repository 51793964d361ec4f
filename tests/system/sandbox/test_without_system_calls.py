"""Under an older Linux, gVisor, or a filter such as systemd's: some system calls are refused."""
import errno
import signal

import pytest

import probes
from harness import fails, ok
from tool_calls import tool


@pytest.mark.parametrize("error", [errno.ENOSYS, errno.EPERM], ids=errno.errorcode.get)
@pytest.mark.parametrize("isolation", [
    "namespaces", pytest.param("landlock", marks=probes.needs_landlock)])
def test_tools_and_sandboxes_work_without_openat2(lab, isolation, error):
    calls = ["openat2", "faccessat2"] + ["unshare"] * (isolation == "landlock")
    supervisor = lab.serve(preexec_fn=probes.refusing(calls, error))
    session = probes.start(supervisor, isolation, workspace=str(lab.workspace))
    ok(tool(session, "write_file", path="a/b/f", content="one"))
    ok(tool(session, "write_file", path="a/b/f", content="!", append=True))
    ok(tool(session, "edit_file", path="a/b/f", old="one", new="two"))
    assert session.value("open('a/b/f').read()") == "'two!'"
    assert ok(tool(session, "list_dir", path="a"))["result"]["entries"][0]["name"] == "b"

    (outside := lab.root / "outside").write_text("mine")
    ok(session.run(f"os.symlink('a/b', 'in'); os.symlink('{outside}', 'out')"))
    assert ok(tool(session, "read_file", path="in/f"))["result"]["content"] == "two!"
    for path in "out", "../outside":
        fails(tool(session, "write_file", path=path, content="theirs"), "forbidden")
        fails(session.run(f"open({path!r}).read()"), "exception")
    assert outside.read_text() == "mine"


def test_the_oldest_supported_linux_has_every_call_that_is_needed(lab):
    last_in_linux_5_14 = 447
    newer = probes.refusing(range(last_in_linux_5_14 + 1, 512), errno.ENOSYS)
    session = probes.start(lab.serve(preexec_fn=newer), "namespaces", session="s")
    for content in "old", "new":
        ok(tool(session, "write_file", path="f", content=content))
    ok(session.ask("checkpoint"))
    fork = session.client.open(session=ok(session.ask("fork"))["session"])
    assert fork.value("Path('f').read_text()") == "'new'"


def refusal(lab, preexec_fn):
    client = lab.serve("--sandbox", "strict", preexec_fn=preexec_fn).connect()
    return fails(client.ask("open"), "sandbox_failed")["error"]["message"]


@pytest.mark.parametrize("call, error", [
    ("mount_setattr", errno.ENOSYS), ("seccomp", errno.ENOSYS), ("fsopen", errno.EPERM),
    ("pivot_root", errno.EPERM), ("move_mount", signal.SIGSYS)])
def test_a_refusal_names_the_missing_call(lab, call, error):
    message = refusal(lab, probes.refusing([call], error))
    assert f"no seccomp filter that refuses {call}, or give" in message
    assert "user namespaces" not in message


def test_a_refusal_names_user_namespaces_if_only_they_are_missing(lab):
    message = refusal(lab, probes.refusing(["unshare"]))
    assert "; allow user namespaces, or give" in message and "seccomp" not in message


def test_a_refusal_names_both_if_both_are_missing(lab):
    message = refusal(lab, probes.refusing(["unshare", "fsopen", "fsmount"], errno.ENOSYS))
    assert "allow user namespaces and " in message and "refuses fsopen, fsmount, or" in message


@probes.needs_landlock
def test_the_fallback_to_landlock_names_the_missing_call(lab):
    supervisor = lab.serve(preexec_fn=probes.refusing(["open_tree"], errno.ENOSYS))
    probes.start(supervisor, "landlock")
    assert "refuses open_tree" in supervisor.log()
