"""Supervisors whose kernels are on one of the engines of engines.py."""
import contextlib

import pytest

import engines
import harness


def serve(lab, monkeypatch, engine, *flags, section=None, more=""):
    """A supervisor whose kernels `far` and `farsh` are on the engine."""
    monkeypatch.setattr(harness, "SUPERVISOR", engine.prefix / "bin/supervisor")
    config = lab.root / "remote.conf"
    config.write_text(f"""
        [limits]
        grace = 0.3
        [backend.there]
        {section or engine.section}
        {more}
        [kernel.far]
        language = python
        interpreter = /usr/bin/python3
        backend = there
        [kernel.farsh]
        language = bash
        backend = there
        """)
    engine.give(lab.root)
    env = lab.env | engine.env | {"A_TOKEN": "hunter2"}
    supervisor = lab.serve("--config", config, *flags, env=env, **engine.identity)
    supervisor.connect = engine.as_user()(supervisor.connect)
    return supervisor


@contextlib.contextmanager
def running(kind):
    if kind.needs_ordinary_user and harness.is_sanitized():
        pytest.skip("the bundle is not made of sanitized programs")
    with contextlib.ExitStack() as stack:
        try:
            engine = stack.enter_context(kind())
        except engines.Unavailable as reason:
            pytest.skip(str(reason))
        yield engine
