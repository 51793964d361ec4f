"""A library of documents, and supervisors that can and cannot mount it."""
import json
import os
import pathlib

import pytest

import probes
import processes

CLONE_NEWNS, MS_BIND = 0x20000, 0x1000

needs_fuse = pytest.mark.skipif(not os.access("/dev/fuse", os.R_OK | os.W_OK),
                                reason="this user may not open /dev/fuse")
MODES = [pytest.param("fuse", marks=needs_fuse), "copy"]

PRELUDE = """
import asyncio, json, os, subprocess
from pathlib import Path
root = Path(os.environ["CELLAR_DOCUMENTS"])
def titles():
    return sorted(json.loads((d / "metadata.json").read_text())["title"] for d in root.iterdir())
"""


def docs(lab, *words):
    return lab.cellar("--home", lab.home, "docs", *words)


def add(lab, name, content, *flags):
    """Returns the document's id."""
    done = docs(lab, "add", lab.write(name, content), *flags)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()[1]


def listed(lab, *glob):
    return json.loads(docs(lab, "ls", "--json", *glob).stdout)["documents"]


def cover_fuse():
    """For preexec_fn. The mount is in a namespace of the new process's own."""
    uid, gid = os.geteuid(), os.getegid()
    assert probes.libc.unshare(probes.CLONE_NEWUSER | CLONE_NEWNS) == 0
    for name, text in (("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"),
                       ("gid_map", f"{gid} {gid} 1")):
        pathlib.Path("/proc/self", name).write_text(text)
    if os.path.exists("/dev/fuse"):
        assert probes.libc.mount(b"/dev/null", b"/dev/fuse", None, MS_BIND, None) == 0


def serve(lab, mode, **options):
    return lab.serve(preexec_fn=cover_fuse if mode == "copy" else None, **options)


def reader(client, documents=None, **fields):
    session = client.open(documents=documents or {}, **fields)
    session.value(PRELUDE)
    return session


def evaluate(session, expression):
    return json.loads(session.stdout(f"print(json.dumps({expression}))"))


def servers(supervisor):
    return [pid for pid in supervisor.descendants()
            if any(word.endswith("/library-tree") for word in processes.arguments(pid))]
