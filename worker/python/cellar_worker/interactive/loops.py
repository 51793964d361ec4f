"""Lets code find the event loop that it expects in a notebook, where a loop is always running.

A library that asks for the running loop still finds none, and so may run its own.
"""
from __future__ import annotations

import asyncio
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import Any

from .. import _native, awaiting, origins
from . import delivery

# Code that has one of these names is asking whether a loop runs, and can do without.
_COPES = frozenset({"RuntimeError", "run", "run_until_complete"})


def install() -> None:
    events: Any = asyncio.events
    policy = (vars(events).get("_get_event_loop_policy") or events.get_event_loop_policy)()
    find_current_loop = awaiting.find_current_loop = policy.get_event_loop
    find_running_loop, create_running_task = asyncio.get_running_loop, asyncio.create_task

    def needs_loop() -> bool:
        return (events._get_running_loop() is None and _native.is_worker()
                and (delivery.is_beside_cell()
                     or threading.current_thread() is threading.main_thread()))

    def get_event_loop() -> Any:
        return _choose(awaiting.event_loop) if needs_loop() else find_current_loop()

    def get_running_loop() -> asyncio.AbstractEventLoop:
        caller = sys._getframe(1).f_code
        if needs_loop() and origins.is_own(caller) and _COPES.isdisjoint(caller.co_names):
            return _choose(awaiting.session_loop)
        return find_running_loop()

    def create_task(coro: Coroutine[Any, Any, Any], **options: Any) -> asyncio.Task[Any]:
        if needs_loop():
            return _choose(awaiting.session_loop).create_task(coro, **options)
        return create_running_task(coro, **options)

    policy.get_event_loop = get_event_loop
    origins.replace(asyncio, "get_running_loop", get_running_loop)
    origins.replace(asyncio, "create_task", create_task)


def _choose(for_main_thread: Callable[[], asyncio.AbstractEventLoop]) -> asyncio.AbstractEventLoop:
    return awaiting.loop_beside_cell() if delivery.is_beside_cell() else for_main_thread()
