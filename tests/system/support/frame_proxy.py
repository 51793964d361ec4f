"""A socket that leads to a supervisor, with each frame rewritten on the way."""
import subprocess
import sys

PROXY = """
import json, socket, sys, threading
def copy(source, target):
    for line in source.makefile("rb"):
        frame = json.loads(line)
        exec(sys.argv[3], {"frame": frame, "reply": lambda more: source.sendall(
            json.dumps(more).encode() + b"\\n")})
        target.sendall(json.dumps(frame).encode() + b"\\n")
    target.shutdown(socket.SHUT_WR)
listener = socket.create_server(sys.argv[1], family=socket.AF_UNIX)
print(flush=True)
while True:
    client, supervisor = listener.accept()[0], socket.socket(socket.AF_UNIX)
    supervisor.connect(sys.argv[2])
    for ends in (client, supervisor), (supervisor, client):
        threading.Thread(target=copy, args=ends).start()
"""

# Rewrites: for a supervisor from before files were tracked, and for one whose cells must wait.
OLD_FILES = """
for word in "track_files", "undo_files", "changes", "isolate", "merge":
    if word in frame.get("features", ()):
        frame["features"].remove(word)
"""
PROGRESS = r"""
if frame["type"] == "execute":
    reply({"type": "progress", "id": frame["id"], "message": "listing\x1b[1m: 7 files"})
"""


def rewriting(lab, supervisor, code):
    """The socket's path. `code` changes `frame`, in both directions, and may reply()."""
    path = lab.root / "rewritten.sock"
    lab.spawn(sys.executable, "-c", PROXY, path, supervisor.socket_path, code,
              stdout=subprocess.PIPE).stdout.readline()
    return path


def without_features(lab, supervisor, *words):
    """The socket of a supervisor whose `hello` lacks these features."""
    return rewriting(lab, supervisor, "if 'features' in frame: "
                     f"frame['features'] = list(set(frame['features']) - set({words}))")
