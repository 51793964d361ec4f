"""`changes`: all that a session has changed, and a patch that Git applies."""
import shutil

import pytest

from copying import fork, guard_text
from harness import fails, ok
from projects import on_host
from tracking import changed, contents, tracked

FILES = r"""
seq 100 > long; printf 'no end' > unfinished; printf 'a\r\nb\r\n' > crlf; echo 1 > script
printf 'caf\351\n' > latin; head -c 5000 /dev/urandom > binary; touch empty; echo 1 > emptied
mkdir folder; echo 1 > folder/file; echo 1 > file; ln -s long link; ln -s long unlinked
echo 1 > 'a name'; echo 1 > $'tab\t"quote\\'; echo 1 > $'not\377utf8'; echo 1 > 'naïve'
cp binary gone.bin; touch gone.empty
"""

EDITS = r"""
sed -i '3d;90s/$/!/' long; printf ' yet' >> unfinished; printf 'c\r\n' >> crlf; chmod +x script
printf 'th\351\n' >> latin; head -c 70 /dev/urandom >> binary; echo 1 > empty; : > emptied
rm -r folder file unlinked gone.*; echo 2 > folder; mkdir file; echo 2 > file/inner
echo 2 > unlinked; ln -sf crlf link
for name in a\ name tab* not* naïve; do echo 2 >> "$name"; done
printf '\0\1' > new.bin; touch new.empty; printf -- '-- a\n\n\\ b' > 'new one'; ln -s / new.link
"""


@pytest.mark.parametrize("is_fork", [False, True])
def test_git_applies_the_patch_both_ways(lab, supervisor, size, is_fork):
    on_host(lab, FILES)
    before = contents(lab.workspace)
    for copy in "expected", "patched":
        shutil.copytree(lab.workspace, lab.root / copy, symlinks=True)
    session = tracked(supervisor, lab)
    session = fork(session, isolate=True) if is_fork else session
    edits = EDITS.replace("/dev/urandom", "long")
    for line in edits.strip().splitlines():
        ok(session.run(line))
    reply = ok(session.ask("changes", patch=True))
    assert reply["guards"] == []
    (lab.root / "patch").write_bytes(reply["patch"].encode())
    on_host(lab, edits, cwd=lab.root / "expected")
    on_host(lab, "git apply ../patch", cwd=lab.root / "patched")
    assert contents(lab.root / "patched") == contents(lab.root / "expected")
    on_host(lab, "git apply -R ../patch", cwd=lab.root / "patched")
    assert contents(lab.root / "patched") == before


def test_it_outlasts_a_restart_and_leaves_out_what_others_did(lab, supervisor):
    on_host(lab, "echo 1 > a; echo 1 > b")
    session = tracked(supervisor, lab)
    ok(session.run("echo 2 > a; echo 2 > b; echo > c"))
    ok(session.ask("restart"))
    on_host(lab, "echo > mine")
    ok(session.run("echo 3 > a; echo 1 > b; rm c"))
    reply = session.ask("changes", patch=True)
    assert changed(reply) == {"a": "modified"}
    assert reply["patch"].endswith("\n-1\n+3\n")
    assert guard_text(reply, "files").endswith(": mine")


def test_files_that_others_have_edited_too_are_named(lab, supervisor):
    session = tracked(supervisor, lab)
    ok(session.run("true"))
    on_host(lab, "echo mine > before")
    ok(session.run("for name in after before between own; do echo cell >> $name; done"))
    on_host(lab, "echo mine >> between")
    ok(session.run("echo cell >> between; echo cell >> own"))
    on_host(lab, "echo mine >> after")
    assert guard_text(session.ask("changes"), "files").endswith(": after, before, between")


def test_a_long_patch_can_be_interrupted(lab, supervisor):
    for number in range(3000):
        lab.write(str(number), "1\n")
    session = tracked(supervisor, lab)
    ok(session.run("for name in *; do echo 2 >> $name; done"))
    request = session.client.send("changes", session=session.name, patch=True)
    ok(session.ask("interrupt"))
    fails(session.client.response(request), "interrupted")


def test_what_the_patch_lacks_is_named(lab):
    supervisor = lab.serve("--max-output", "1000", config="[limits]\nkept_files_mb = 16")
    on_host(lab, "seq 1000000 > huge")
    session = tracked(supervisor, lab)
    ok(session.run("git init -q; mkdir __pycache__; echo > __pycache__/a.pyc; echo 1 > a.key\n"
                   "head -c 3M /dev/urandom > noise; echo >> huge; echo 1 > text"))
    reply = ok(session.ask("changes", patch=True))
    assert reply["patch"].count("diff --git") == 1 and "b/text" in reply["patch"]
    assert [line.rpartition(": ")[2] for line in guard_text(reply, "files").splitlines()] == [
        "__pycache__/", "a.key", "huge", "noise"]


def test_sessions_that_share_a_sandbox_have_one_patch(lab, supervisor):
    on_host(lab, "echo 1 > a")
    one = tracked(supervisor, lab)
    other = tracked(supervisor, lab, share=one.name)
    for session, code in ((other, "echo 2 > a; echo 1 > b"), (one, "echo 3 > a; echo 2 > b"),
                          (other, "rm b")):
        ok(session.run(code))
    reply = one.ask("changes", patch=True, shared=True)
    assert changed(reply) == {"a": "modified"} and reply["patch"].endswith("\n-1\n+3\n")
