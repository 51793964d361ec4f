"""What the tests of tracked files and isolated forks share."""
import os
import stat

import processes
from copying import guard_text
from harness import ok

GIT = "git -c user.name=Cellar -c user.email=cellar@example.org -c gc.auto=0"

# More files than a tracker scans for each cell, or copies for each fork.
BALLAST = "mkdir ballast; for n in $(seq 150); do echo $n > ballast/$n; done"


def tracked(supervisor, lab, kernel="bash", **fields):
    return supervisor.open(kernel=kernel, workspace=str(lab.workspace), protect=True,
                           track_files=True, **fields)


def changed(response):
    """Such as {"a": "added"}, having checked the order."""
    paths = [item["path"] for item in ok(response)["changed"]]
    assert paths == sorted(set(paths), key=str.encode)
    return {item["path"]: item["change"] for item in response["changed"]}


def undo_files(session, **fields):
    """Gives the text of the guards about files."""
    return guard_text(ok(session.ask("undo", files=True, **fields)), "files")


def contents(folder):
    """All that an undo must bring back, by path."""
    found = {}
    for parent, folders, files in os.walk(os.fsencode(folder)):
        for path in (os.path.join(parent, name) for name in folders + files):
            mode = os.lstat(path).st_mode
            data = os.readlink(path) if stat.S_ISLNK(mode) else None
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    data = file.read()
            found[os.path.relpath(path, os.fsencode(folder))] = (mode, data)
    return found


def trackers(supervisor):
    return [pid for pid in supervisor.descendants() if processes.name(pid) == "tracker"]
