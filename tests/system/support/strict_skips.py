"""A pytest plugin that turns every skip into a failure, unless a list allows it.

Marks, fixtures, importorskip, unittest and xfail all end in a skipped report, so the plugin looks
at reports. Under xdist each worker changes its own, before it sends them.
"""
import pytest


def _reason(report):
    if hasattr(report, "wasxfail"):
        return "xfail: " + report.wasxfail.removeprefix("reason: ")
    return report.longrepr[2].removeprefix("Skipped: ")


def _selects(name, node_id):
    """As on pytest's command line, a name stands for its tests and their parameters too."""
    return node_id == name or node_id.startswith((name + "::", name + "["))


class StrictSkips:
    def __init__(self, *lists):
        """Each list maps a reason, in full, to the tests that may be skipped for it."""
        self.lists = lists

    def _check(self, report):
        if not report.skipped:
            return
        reason = _reason(report)
        if any(_selects(name, report.nodeid)
               for allowed in self.lists for name in allowed.get(reason, ())):
            return
        report.outcome = "failed"
        report.longrepr = f"a skip that is not in allowed_skips.py: {reason}"
        # pytest does not count a failure that has this attribute.
        vars(report).pop("wasxfail", None)

    # First, so as to be last to see the report: other plugins make the skips.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self):
        self._check((yield).get_result())

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self):
        self._check((yield).get_result())
