"""What the sandbox's tests share. Probes aim only at files, processes and ports of the test's own.

A probe is a function of a Scene that gives a cell. That cell must succeed with the sandbox off,
which shows that it can tell the difference, and raise inside it.
"""
import contextlib
import ctypes
import errno
import functools
import os
import pathlib
import secrets
import signal
import socket
import struct
import subprocess

import pytest

import common
from harness import fails, ok

CLONE_NEWUSER = 0x10000000
LANDLOCK_CREATE_RULESET = 444
LANDLOCK_WITH_SCOPES = 6

libc = ctypes.CDLL(None, use_errno=True)
LANDLOCK_VERSION = libc.syscall(LANDLOCK_CREATE_RULESET, None, 0, 1)
needs_landlock = pytest.mark.skipif(LANDLOCK_VERSION < 2, reason="this Linux has no Landlock")
needs_scopes = pytest.mark.skipif(LANDLOCK_VERSION < LANDLOCK_WITH_SCOPES,
                                  reason="Landlock has scopes only from Linux 6.12")

PRELUDE = """
import ctypes, errno, fcntl, glob, os, signal, socket, struct, subprocess, sys, termios
from pathlib import Path
libc = ctypes.CDLL(None, use_errno=True)
def check(result):
    if result < 0: raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
"""


def forbid_namespaces():
    """For preexec_fn. The limit that it sets belongs to the new namespace, not to the machine."""
    uid, gid = os.geteuid(), os.getegid()
    assert libc.unshare(CLONE_NEWUSER) == 0
    for name, text in (("self/setgroups", "deny"), ("self/uid_map", f"{uid} {uid} 1"),
                       ("self/gid_map", f"{gid} {gid} 1"), ("sys/user/max_user_namespaces", "0")):
        pathlib.Path("/proc", name).write_text(text)


def refusing(calls, error=errno.EPERM):
    """A preexec_fn under which these system calls, by name or number, fail or raise SIGSYS."""
    seccomp = ctypes.CDLL("libseccomp.so.2")
    numbers = [seccomp.seccomp_syscall_resolve_name(call.encode()) if isinstance(call, str)
               else call for call in calls]
    assert min(numbers) >= 0
    load, jump_if_equal, give = 0x20, 0x15, 0x06
    fail, kill, allow = 0x50000, 0x80000000, 0x7FFF0000
    steps = [(load, 0, 0, 0)]
    for number in numbers:
        steps += [(jump_if_equal, 0, 1, number),
                  (give, 0, 0, kill if error is signal.SIGSYS else fail | error)]
    steps.append((give, 0, 0, allow))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))

    def install():
        set_no_new_privileges, set_seccomp, filtering = 38, 22, 2
        program = struct.pack("HP", len(steps), ctypes.addressof(code))
        assert libc.prctl(set_no_new_privileges, 1, 0, 0, 0) == 0
        assert libc.prctl(set_seccomp, filtering, program, 0, 0) == 0
    return install


def forbid_namespaces_and_landlock():
    forbid_namespaces()
    refusing([LANDLOCK_CREATE_RULESET], errno.ENOSYS)()


def serve(lab, isolation, *flags, **options):
    if isolation == "none":
        flags += ("--sandbox", "off")
    if isolation == "landlock":
        options["preexec_fn"] = forbid_namespaces
    return lab.serve(*flags, **options)


def connect(supervisor):
    """A supervisor refuses every user but its own, even root."""
    own = os.geteuid()
    os.seteuid(supervisor.home.stat().st_uid)
    try:
        return supervisor.connect()
    finally:
        os.seteuid(own)


def start(supervisor, isolation, **fields):
    session = connect(supervisor).open(**fields)
    assert session.opened["isolation"] == isolation
    ok(session.run(PRELUDE))
    return session


class Scene(contextlib.ExitStack):
    """A session, and things around it for a probe to aim at."""

    def __init__(self, lab, isolation, **fields):
        super().__init__()
        self.lab = lab
        self.outside = lab.root / f"outside-{isolation}"
        self.outside.mkdir()
        self.file = self.outside / "notes"
        self.file.write_text("mine")
        (self.outside / "shown").write_text("to be read")
        lab.env["VENDOR_TOKEN"] = "hunter2"
        self.supervisor = serve(lab, isolation, home=lab.root / isolation,
                                config=f"[sandbox]\nread_only = {self.outside}/shown\n")
        self.session = start(self.supervisor, isolation, workspace=str(lab.workspace), **fields)

    @functools.cached_property
    def bystander(self):
        return self.lab.spawn("cat", stdin=subprocess.PIPE).pid

    def listen(self, family, address, kind=socket.SOCK_STREAM):
        server = self.enter_context(socket.socket(family, kind))
        server.bind(address)
        if kind == socket.SOCK_STREAM:
            server.listen()
        return server.getsockname()


def contrast(lab, isolation, probe, **fields):
    with Scene(lab, "none", **fields) as scene:
        ok(scene.session.run(probe(scene)))
    with Scene(lab, isolation, **fields) as scene:
        error = fails(scene.session.run(probe(scene)), "exception")["error"]
        assert error["name"] in ("OSError", "PermissionError", "FileNotFoundError",
                                 "ConnectionRefusedError", "ProcessLookupError", "AssertionError")
        assert scene.file.read_text() == "mine"


def read_outside(scene):
    return f"open('{scene.file}').read()"


def list_outside(scene):
    return f"assert 'notes' in os.listdir('{scene.outside}')"


def write_outside(scene):
    return f"open('{scene.file}', 'r+').write('theirs')"


def truncate_outside(scene):
    return f"os.truncate('{scene.file}', 0)"


def remove_outside(scene):
    return f"os.remove('{scene.file}')"


def follow_a_link_out(scene):
    link = scene.outside.name
    return f"os.symlink('{scene.file}', '{link}')\nopen('{link}').read()"


def write_what_is_only_shown(scene):
    ok(scene.session.run(f"open('{scene.outside}/shown').read()"))
    return f"open('{scene.outside}/shown', 'a')"


def read_another_session(scene):
    other = scene.supervisor.open()
    ok(other.run("open('mark', 'w').close()"))
    [mark] = scene.supervisor.home.rglob("mark")
    return f"open('{mark}')"


def read_the_configuration(scene):
    return f"open('{scene.lab.root}/cellar.conf')"


def reach_the_admin_socket(scene):
    return f"socket.socket(socket.AF_UNIX).connect('{common.admin_socket(scene.supervisor.home)}')"


def read_the_supervisors_environment(scene):
    return f"assert b'hunter2' in Path('/proc/{scene.supervisor.pid}/environ').read_bytes()"


def go_through_another_process(scene):
    return f"open('/proc/{scene.bystander}/root{scene.file}')"


def reach_a_tcp_port(scene):
    return f"socket.create_connection({scene.listen(socket.AF_INET, ('127.0.0.1', 0))}).close()"


def reach_a_udp_port(scene):
    address = scene.listen(socket.AF_INET, ("127.0.0.1", 0), socket.SOCK_DGRAM)
    # With nobody at the port, the first packet makes the second fail.
    return (f"udp = socket.socket(type=socket.SOCK_DGRAM)\nudp.connect({address})\n"
            "for _ in range(100): udp.send(b'')")


def reach_an_abstract_socket(scene):
    address = scene.listen(socket.AF_UNIX, f"\0cellar-{secrets.token_hex(8)}")
    return f"socket.socket(socket.AF_UNIX).connect({address!r})"


def send_from_a_socket_pair(scene):
    address = scene.listen(socket.AF_UNIX, f"{scene.outside}/socket", socket.SOCK_DGRAM)
    return f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'', {address!r})"


def find_shared_memory(scene):
    key, create_new, remove = secrets.randbits(30) + 1, 0o3600, 0
    segment = libc.shmget(key, 1, create_new)
    assert segment >= 0
    scene.callback(libc.shmctl, segment, remove, None)
    return f"check(libc.shmget({key}, 0, 0))"


def signal_another_process(scene):
    return f"os.kill({scene.bystander}, 0)"


def make_a_namespace(scene):
    return f"check(libc.unshare({CLONE_NEWUSER}))"


def use_a_debuggers_call(scene):
    return "check(libc.process_vm_readv(os.getpid(), None, 0, None, 0, 0))"


def type_into_a_terminal(scene):
    # On a pipe it gets as far as ENOTTY, unless the filter stops it.
    return ("libc.ioctl(os.pipe()[0], termios.TIOCSTI, b'x')\n"
            "assert ctypes.get_errno() == errno.ENOTTY")


def make_a_socket_linger(scene):
    ok(scene.session.run("option = socket.SOL_SOCKET, socket.SO_LINGER\n"
                         "end = socket.socketpair()[0]\n"
                         "end.setsockopt(*option, struct.pack('ii', 1, 1))"))
    return "assert end.getsockopt(*option)"


def keep_privileges(scene):
    return ("status = dict(line.split(':', 1) for line in open('/proc/self/status'))\n"
            "keys = 'CapEff', 'CapPrm', 'CapInh', 'CapAmb', 'NoNewPrivs', 'Seccomp'\n"
            "assert [int(status[key], 16) for key in keys] != [0, 0, 0, 0, 1, 2]")


UNDER_BOTH = [
    read_outside, list_outside, write_outside, truncate_outside, remove_outside, follow_a_link_out,
    write_what_is_only_shown, read_another_session, read_the_configuration, reach_the_admin_socket,
    read_the_supervisors_environment, go_through_another_process, reach_a_tcp_port,
    reach_a_udp_port, reach_an_abstract_socket, send_from_a_socket_pair, find_shared_memory,
    make_a_namespace, type_into_a_terminal, make_a_socket_linger, keep_privileges,
]
