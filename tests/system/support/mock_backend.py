"""Supervisors whose kernel `far` is on a backend that mock_helper.py plays."""
import pathlib
import sys

MOCK = pathlib.Path(__file__).with_name("mock_helper.py")


def write_programs(lab, helper):
    helper.write_text(f"#!/bin/sh\nexec '{sys.executable}' -IS '{MOCK}' \"$@\"\n")
    helper.chmod(0o755)
    # The clean-up process sleeps until the file `wake` is made, or the test is over.
    sleep = lab.write("bin/sleep", f"""#!/bin/sh
        until rm {lab.root}/wake || [ ! -d {lab.root} ]; do /bin/sleep 0.02; done""")
    sleep.chmod(0o755)
    lab.env["PATH"] = f"{sleep.parent}:{lab.env['PATH']}"


def configure(lab, **orders):
    helper = lab.root / "helper"
    if not helper.exists():  # An earlier supervisor's clean-up process may be running them.
        write_programs(lab, helper)
    keys = "".join(f"{key} = {value}\n" for key, value in orders.items())
    return f"""
        [limits]
        grace = 0.1
        [kernel.far]
        language = python
        backend = mock
        [backend.mock]
        type = command
        command = {helper}
        folder = {lab.root}
        {keys}"""


def serve(lab, *flags, **orders):
    return lab.serve(*flags, config=configure(lab, **orders))


def noted(lab, operation):
    """The instance and the pid of each time that the helper was run for it."""
    log = lab.root / "log"
    rows = map(str.split, log.read_text().splitlines() if log.exists() else [])
    return [(instance, int(pid)) for name, instance, pid in rows if name == operation]


def unblock_helper(lab):
    (lab.root / "go").touch()
