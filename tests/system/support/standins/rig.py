"""A stand-in, and supervisors whose backend `far` is pointed at it."""
import json

from engines import Engine

from .daytona import Daytona
from .gateway import Gateway
from .kubernetes import Kubernetes
from .modal import Modal

KINDS = {"kubernetes": Kubernetes, "daytona": Daytona, "modal": Modal, "gateway": Gateway}
KERNELS = """
[kernel.py]
language = python
backend = far
[kernel.sh]
language = bash
backend = far
"""


def forget_accounts(env):
    """The developer's own accounts and proxies must be out of reach."""
    for name in list(env):
        if name.startswith(("MODAL_", "DAYTONA_", "KUBE")) or name.lower().endswith("_proxy"):
            del env[name]


def section(keys):
    """A key that is None is left out."""
    return "".join(f"{key} = {json.dumps(value, default=str)}\n"
                   for key, value in keys.items() if value is not None)


class StandIn(Engine):
    """For the conformance suite."""

    is_boundary = has_sync = True
    sees_host = False

    def __init__(self, kind):
        super().__init__()
        self.kind, self.has_snapshots = kind, kind == "modal"

    def start(self):
        self.service = KINDS[self.kind](self.root)
        self.cleanups.callback(self.service.close)
        self.section, self.env = section(self.service.keys), self.service.env

    def leftovers(self):
        return self.service.sandboxes()


class Rig:
    def __init__(self, lab, kind):
        self.lab, self.kind = lab, kind
        self.supervisors = []
        (lab.root / "service").mkdir()
        self.service = KINDS[kind](lab.root / "service")
        forget_accounts(lab.env)
        lab.env.update(self.service.env)

    def config(self, **keys):
        return "[backend.far]\n" + section(self.service.keys | keys) + KERNELS

    def serve(self, *flags, **keys):
        self.supervisors.append(self.lab.serve(*flags, config=self.config(**keys)))
        return self.supervisors[-1]

    def close(self):
        """Supervisors stop first, since they need the service to destroy their sandboxes."""
        try:
            for supervisor in self.supervisors:
                supervisor.clean_up()
                assert self.service.token not in supervisor.log()
        finally:
            self.service.close()
