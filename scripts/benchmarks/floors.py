"""What the same work costs with none of Cellar's guarantees."""
import contextlib
import socket
import subprocess
import sys
from collections.abc import Iterator

from .product import Connection

_RELAY = """
import os, socket, sys
client = int(sys.argv[1])
near, far = (end.detach() for end in socket.socketpair())
if os.fork() == 0:
    os.close(near)
    while os.read(far, 65536):
        exec(compile("x=1", "cell", "exec"), {})
        os.write(far, b'{"type":"response","id":1,"ok":true}\\n')
    os._exit(0)
while request := os.read(client, 65536):
    os.write(near, request)
    os.write(client, os.read(near, 65536))
"""

# The children stay until the end, as the sessions do that this is compared with.
_FORKS = """
import ctypes, os, sys, time
count = int(sys.argv[1])
unshare = ctypes.CDLL(None).unshare
USER, MOUNT, PID, NETWORK, IPC, UTS = (1 << bit for bit in (28, 17, 29, 30, 27, 26))
settings = {"setgroups": "deny", "uid_map": f"1 {os.geteuid()} 1", "gid_map": f"1 {os.getegid()} 1"}
answers, answer = os.pipe()
end, alive = os.pipe()
began = time.perf_counter()
for _ in range(count):
    if os.fork() == 0:
        os.close(alive)
        try:
            if unshare(USER | MOUNT | PID | NETWORK | IPC | UTS) < 0:
                raise OSError
            for name, text in settings.items():
                os.write(os.open(f"/proc/self/{name}", os.O_WRONLY), text.encode())
        except OSError:
            os.write(answer, b"-")
            os._exit(1)
        if os.fork() == 0:
            os.write(answer, repr(eval(compile("1+1", "cell", "eval"))).encode())
            os.read(end, 1)
        else:
            os.wait()
        os._exit(0)
    if os.read(answers, 1) != b"2":
        sys.exit()
print((time.perf_counter() - began) / count)
os.close(alive)
for _ in range(count):
    os.wait()
"""

_TIMED = """
import sys, time
began = time.perf_counter()
exec(sys.argv[1])
sys.stdout.flush()
print(time.perf_counter() - began, file=sys.stderr)
"""


@contextlib.contextmanager
def relay() -> Iterator[Connection]:
    """A process that passes each line to another, which runs `x=1` and answers."""
    ours, theirs = socket.socketpair()
    with subprocess.Popen([sys.executable, "-c", _RELAY, str(theirs.fileno())],
                          pass_fds=[theirs.fileno()]):
        theirs.close()
        with contextlib.closing(Connection(ours)) as connection:
            yield connection


def namespaces_seconds(count: int) -> float | None:
    """Until a fork in new namespaces, with no mounts, has answered. None if they are forbidden."""
    printed = subprocess.check_output([sys.executable, "-c", _FORKS, str(count)])
    return float(printed) if printed else None


def plain_python_seconds(code: str) -> float:
    """With its output block-buffered into /dev/null, and not counting the interpreter's start."""
    done = subprocess.run([sys.executable, "-I", "-c", _TIMED, code], check=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return float(done.stderr)
