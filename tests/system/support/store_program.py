"""Drives lib/cellar/store as the supervisor does, and looks at what it leaves."""
import contextlib
import json
import os
import sqlite3
import stat
import subprocess
import time

import harness
from harness import ok

FORBIDDEN_ROWS = {
    "wrong counts": "SELECT id FROM blobs WHERE refs != (SELECT count(*) FROM checkpoints "
                    "WHERE blob = id) + coalesce((SELECT n FROM counts WHERE child = id), 0)",
    "loose links": "SELECT * FROM links WHERE parent NOT IN (SELECT id FROM blobs) "
                   "OR child NOT IN (SELECT id FROM blobs)",
    "loose contents": "SELECT blob FROM contents WHERE blob NOT IN (SELECT id FROM blobs)",
}


def picture(folder):
    """All that a checkpoint promises to keep of a folder."""
    seen = {}
    for parent, folders, files in os.walk(os.fsencode(folder)):
        for name in folders + files:
            path = os.path.join(parent, name)
            status = os.lstat(path)
            content = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
            if stat.S_ISREG(status.st_mode):
                with open(path, "rb") as file:
                    content = file.read()
            name = os.fsdecode(os.path.relpath(path, os.fsencode(folder)))
            seen[name] = (status.st_mode, status.st_mtime_ns, content)
    return seen


def settle(path):
    """Waits until the store would trust this file's times."""
    changed = os.stat(path).st_ctime_ns
    margin = 5e7 if changed % 10**9 else 2.1e9
    harness.wait_until(lambda: time.time_ns() > changed + margin, "the clock has moved on")


class Store:
    def __init__(self, lab, folder=None, prefix=(), **popen):
        self.lab = lab
        self.folder = folder or lab.root / "store"
        self.file = self.folder / "store.db"
        self.argv = [*prefix, harness.SUPERVISOR.parents[1] / "lib/cellar/store", self.folder]
        self.popen = popen

    def begin(self, op, **fields):
        if op in ("checkpoint", "fork"):
            fields = {"options": {}, "temporary": False, "epoch": 1, "generation": 1,
                      "history": "", **fields}
        if op in ("checkpoint", "restore", "resume"):
            fields = {"folder": self.lab.workspace, **fields}
        child = self.lab.spawn(*self.argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                               **self.popen)
        request = json.dumps({"op": op, "session": "s", **fields}, default=str)
        with child.stdin:
            child.stdin.write(request.encode())
        return child

    @staticmethod
    def finish(child):
        with child:
            answer = child.stdout.read()
        assert child.returncode == 0
        return json.loads(answer)

    def __call__(self, op, **fields):
        return self.finish(self.begin(op, **fields))

    def save(self, **fields):
        return ok(self("checkpoint", **fields))["checkpoint"]

    def chain(self, session="s"):
        return [each["checkpoint"] for each in ok(self("list", session=session))["checkpoints"]]

    def resumed(self, **fields):
        """The picture of a resume into another folder."""
        ok(self("resume", folder=self.lab.root / "resumed", **fields))
        return picture(self.lab.root / "resumed")

    def sql(self, statement, *values):
        with contextlib.closing(sqlite3.connect(self.file, isolation_level=None)) as db:
            return db.execute(statement, values).fetchall()

    def stored_bytes(self):
        return self.sql("SELECT total(length(data)) FROM contents")[0][0]

    def assert_sound(self):
        assert self.sql("PRAGMA integrity_check") == [("ok",)]
        for fault, query in FORBIDDEN_ROWS.items():
            counts = "WITH counts AS (SELECT child, count(*) AS n FROM links GROUP BY child) "
            assert self.sql(counts + query) == [], fault
