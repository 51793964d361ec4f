"""Namespaces of the run's own: its mounts are seen nowhere else, and no process outlives it."""
import ctypes
import os
import pathlib
import sys

MS_REMOUNT = 32
PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL = 47, 4

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, what: str) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"cannot {what}: {os.strerror(ctypes.get_errno())}")


def command() -> list[str]:
    """What to put before a program, to run it as the first process of new namespaces."""
    user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    return ["unshare", *user, "--mount", "--pid", "--mount-proc", "--kill-child"]


def enter() -> None:
    """Runs this program again in there, unless it is there already."""
    if os.environ.pop("CELLAR_SOAK_ENCLOSED", None) is None or os.getpid() != 1:
        os.execvpe("unshare", [*command(), sys.executable, *sys.orig_argv[1:]],
                   {**os.environ, "CELLAR_SOAK_ENCLOSED": "1"})
    # An ordinary user's supervisor gets none of the capabilities that mounting takes.
    _check(_libc.prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0), "drop capabilities")


def mount_tmpfs(path: pathlib.Path, options: str, again: bool = False) -> None:
    _check(_libc.mount(b"soak", bytes(path), b"tmpfs", ctypes.c_ulong(MS_REMOUNT * again),
                       options.encode()), f"mount a tmpfs with {options}")


def unmount(path: pathlib.Path) -> None:
    _check(_libc.umount(bytes(path)), f"unmount {path}")
