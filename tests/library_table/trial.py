"""One case's rounds. They share a session, so each copy is of a copy, until a fault ends it."""
import collections
import contextlib
import itertools
import sys

import harness

from .case import BACKGROUND, FORK, RECOVERY, UNDO
from .computing import ENVIRONMENT
from .outcomes import ANNOUNCED, ERROR, GOOD, HANG, RIGHT, Fault, describe, succeeded

SEGFAULT = "import ctypes; ctypes.string_at(0)"

# Each may cost the whole patience, so a way is then given up.
MOST_FAULTS = 3

# Importing and compiling, on a loaded machine.
SETUP_SECONDS = 300

WARM_UPS = 3


class Trial:
    def __init__(self, case, patience, on_hang):
        self.case = case
        self.outcomes = {way: collections.Counter() for way in case.ways}
        self.guards = {}  # an example of each kind, for each way
        self.version = self.threads = None
        self._patience, self._on_hang = patience, on_hang
        self._numbers = itertools.count(1)
        self._lab = None

    def faults(self, way):
        return sum(count for outcome, count in self.outcomes[way].items() if outcome not in GOOD)

    def run(self, rounds):
        """Raises a Fault if the case does not work even without a copy."""
        try:
            for number, way in itertools.product(range(1, rounds + 1), self.case.ways):
                if self.faults(way) < MOST_FAULTS:
                    if not self._lab:
                        self._begin()
                    self.outcomes[way][self._attempt(number, way)] += 1
        finally:
            self._end()

    def _begin(self):
        case = self.case
        self._lab = lab = harness.Lab()
        self._supervisor = lab.serve(python=case.python, config="[limits]\ntimeout = 3600\n")
        client = self._supervisor.connect()
        client.socket.settimeout(SETUP_SECONDS)
        place = {"workspace": str(lab.workspace)} if case.has_host_workspace else {}
        self._session = session = client.open(env=ENVIRONMENT, **place)
        case.begin(lab)
        succeeded(session.run(case.setup))
        for _ in range(WARM_UPS):
            succeeded(self._use(session))
        self.version = session.stdout(f"print(end={case.version})")
        self.threads = int(session.value("len(__import__('os').listdir('/proc/self/task'))"))
        if self.threads < case.threads:
            raise Fault(ERROR, f"it has {self.threads} threads, and should have {case.threads}")
        client.socket.settimeout(self._patience)

    def _end(self):
        lab, self._lab = self._lab, None
        if lab:
            lab.clean_up()

    def _attempt(self, number, way):
        self._way = way
        play = {UNDO: self._undo, RECOVERY: self._recover, FORK: self._fork,
                BACKGROUND: self._background}[way]
        try:
            return play()
        except TimeoutError:
            fault = Fault(HANG, f"no response in {self._patience:g} s")
            self._on_hang(self._supervisor)
        except Fault as raised:
            fault = raised
        print(f"{fault.outcome}: {self.case.name}, {way}, round {number}: {fault!s:.3000}",
              file=sys.stderr, flush=True)
        self._end()
        return fault.outcome

    def _use(self, session, first="", last="", is_background=False):
        """Returns the response, which may be an exception's. Its answers have been judged."""
        n = next(self._numbers)
        code = f"{first}\nprint(work({n}))\n{last}"
        if is_background:
            started = succeeded(session.ask("execute", code=code, background=True))
            response = session.ask("attach", run=started["run"])
            response["guards"] = started.get("guards", []) + response.get("guards", [])
        else:
            response = session.run(code)
        if not response["ok"] and response["error"]["code"] != "exception":
            succeeded(response)
        self.case.check(session, n, response)
        return response

    def _judge(self, guards, response, cure):
        guards = guards + response["guards"]
        self.guards |= {(self._way, guard["kind"]): guard["message"] for guard in guards}
        if response["ok"]:
            return RIGHT
        remedy = self.case.remedy
        if not remedy or not remedy.is_called_for(guards):
            raise Fault(ERROR, f"no guard of {guards} announced {describe(response)}")
        if not (cured := cure(remedy))["ok"]:
            raise Fault(ERROR, f"the remedy left {describe(cured)}")
        return ANNOUNCED

    def _undo(self):
        session = self._session
        succeeded(session.run(self.case.lost_cell(next(self._numbers), UNDO), protect=True))
        return self._use_successor(succeeded(session.ask("undo")))

    def _recover(self):
        code = self.case.lost_cell(next(self._numbers), RECOVERY)
        response = self._session.run(f"{code}\nprint('done', flush=True)\n{SEGFAULT}", protect=True)
        if not response.get("stdout", "").endswith("done\n"):
            succeeded(response)
        if not response.get("recovered"):
            raise Fault(ERROR, f"not recovered: {response['error']} {response.get('guards')}")
        return self._use_successor(response)

    def _use_successor(self, made):
        session = self._session
        self.case.disturb(session)
        outcome = self._judge(made["guards"], self._use(session),
                              lambda remedy: self._use(session, remedy.code))
        self.case.inspect(session)
        return outcome

    @contextlib.contextmanager
    def _child(self):
        parent = self._session
        child = harness.Session(parent.client, succeeded(parent.ask("fork")))
        self.case.forked(parent, child)
        yield child
        if not self.case.has_host_workspace:
            self.case.inspect(child)
        succeeded(child.ask("close"))

    def _fork(self):
        def cure(remedy):
            if not remedy.release:
                return self._use(child, remedy.code)
            with self._released(remedy), self._child() as second:
                return self._use(second, remedy.code, remedy.release)

        with self._child() as child:
            self.case.disturb(child)
            outcome = self._judge(child.opened["guards"], self._use(child), cure)
        self._check_source()
        return outcome

    def _background(self):
        def cure(remedy):
            with self._released(remedy):
                return self._use(self._session, remedy.code, remedy.release, is_background=True)

        outcome = self._judge([], self._use(self._session, is_background=True), cure)
        self._check_source()
        return outcome

    @contextlib.contextmanager
    def _released(self, remedy):
        succeeded(self._session.run(remedy.release))
        yield
        succeeded(self._session.run(remedy.resume))

    def _check_source(self):
        """A copy that has run beside the kernel is no excuse for it."""
        try:
            succeeded(self._use(self._session))
            self.case.inspect(self._session)
        except Fault as fault:
            raise Fault(fault.outcome, f"in the source: {fault}") from fault
