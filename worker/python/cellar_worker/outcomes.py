"""Puts a job's failure in its answer."""
from __future__ import annotations

from . import _native, failures, usercode


def put_error(error: BaseException) -> None:
    try:
        failure = (failures.describe_plainly(error, "") if failures.is_plain_interrupt(error)
                   else usercode.call(failures.describe, error))
    except BaseException:
        failure = failures.describe_plainly(error)
    put_failure(failure)


def put_failure(failure: failures.Failure) -> None:
    _native.put(_native.ERROR_NAME, failure.name)
    _native.put(_native.ERROR_MESSAGE, failure.message)
    _native.put(_native.TRACEBACK, failure.traceback)
