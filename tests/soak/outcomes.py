"""Tells the response that was wanted from one that harm explains, and from one that is wrong."""
import re

from .record import Excusable, Failure
from .connection import Frame

# What a killed or stopped process, or a lack of descriptors or disk, may lead to.
EXCUSABLE_CODES = {
    "aborted", "backend_failed", "kernel_died", "limit", "no_kernel", "no_session", "not_found",
    "sandbox_failed", "storage_failed", "timeout", "tool_failed",
    "unknown_run",  # a backend's new supervisor has none of the last one's runs
}
# The same, as a cell meets it.
EXCUSABLE_EXCEPTIONS = {"HostError", "OSError", "ConnectionAbortedError"}

# No harm and no cell sends these.
CRASH = re.compile(r"SIG(SEGV|ABRT|ILL|FPE)")


def code_of(response: Frame) -> str | None:
    return None if response["ok"] else str(response["error"]["code"])


def expect(response: Frame, *codes: str | None) -> Frame:
    """Requires one of these error codes, where None is success. With none, requires success."""
    code, error = code_of(response), response["error"]
    if error and CRASH.search(error["message"]):
        raise Failure(f"a crash: {response!r}")
    if code in (codes or [None]):
        return response
    if code in EXCUSABLE_CODES or (error and error.get("name") in EXCUSABLE_EXCEPTIONS):
        raise Excusable(f"{code}: {error['message']}")
    raise Failure(f"wanted {codes or 'success'}, and got {response!r}")


def same(found: object, wanted: object) -> None:
    if found != wanted:
        raise Failure(f"wanted {wanted!r:.500}, and got {found!r:.500}")


def within(part: str, whole: object) -> None:
    if part not in str(whole):
        raise Failure(f"wanted {part!r} in {whole!r:.800}")
