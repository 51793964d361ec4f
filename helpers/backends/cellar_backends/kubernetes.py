"""A pod for each session, through kubectl.

The id is NAMESPACE/CONTEXT, so that the pod is still found after the user has switched either.
"""

import json
import tempfile
import time
from collections.abc import Sequence
from typing import Any

from .base import Backend, Failure, Settings, attempt, run
from .creation import Creation
from .remote import RemoteBackend

CONTAINER = "session"
START_SECONDS = 600
# Reasons for a container's waiting that do not pass by themselves.
HOPELESS = {
    "CreateContainerConfigError", "CreateContainerError", "ErrImageNeverPull", "ImagePullBackOff",
    "InvalidImageName", "RunContainerError",
}


def _obstacle(status: dict[str, Any]) -> tuple[str, str]:
    """The reason that a pod is not running, and its message."""
    states = [
        state
        for container in status.get("containerStatuses", [])
        for state in container.get("state", {}).values()
    ]
    for state in [*states, status, *status.get("conditions", [])]:
        if "reason" in state:
            return state["reason"], state.get("message", "")
    return status.get("phase", "Pending"), ""


class Kubernetes(RemoteBackend):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.namespace, self.context = settings.get("namespace"), settings.get("context")
        if settings.sandbox_id:
            self.namespace, _, self.context = settings.sandbox_id.partition("/")
        self.kinds = ["pod"] if settings.has_network else ["pod", "networkpolicy"]
        self.labels = {
            "app.kubernetes.io/managed-by": "cellar",
            "app.kubernetes.io/instance": settings.instance,
        }

    def _kubectl(self, *words: str) -> list[str]:
        flags = {
            "kubeconfig": self.settings.get("kubeconfig"),
            "context": self.context,
            "namespace": self.namespace,
        }
        given = [f"--{name}={value}" for name, value in flags.items() if value]
        return [self.settings.get("command", "kubectl"), *given, *words]

    def remote_command(self, argv: Sequence[str]) -> list[str]:
        return self._kubectl("exec", "-i", "-c", CONTAINER, self.settings.instance, "--", *argv)

    def _limits(self) -> dict[str, str]:
        pairs = [item.partition("=") for item in self.settings.get_list("resources")]
        if not all(name and amount for name, _, amount in pairs):
            raise Failure("each of the backend's resources must be NAME=AMOUNT, as in memory=4Gi")
        return {name: amount for name, _, amount in pairs}

    def _pod(self) -> dict[str, Any]:
        container = {
            "name": CONTAINER,
            "image": self.settings.require("image"),
            "command": ["sleep", "infinity"],
            "resources": {"limits": self._limits()},
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        }
        return {
            "containers": [container],
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            # So that PID 1 is the pod's own, which reaps orphans.
            "shareProcessNamespace": True,
        }

    def _make(self, version: str, kind: str, spec: dict[str, Any]) -> str:
        """Returns the namespace in which the object was made."""
        metadata = {"name": self.settings.instance, "labels": self.labels}
        manifest = {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}
        with tempfile.TemporaryFile() as file:
            file.write(json.dumps(manifest).encode())
            file.seek(0)
            # The server validates the object, and fetching the schema here takes seconds.
            words = ["create", "--validate=false", "-f", "-", "-ojsonpath={.metadata.namespace}"]
            return run(self._kubectl(*words), file)

    def _await_pod(self) -> None:
        deadline, pause = time.monotonic() + START_SECONDS, 0.05
        query = self._kubectl("get", "pod", self.settings.instance, "-ojsonpath={.status}")
        while (status := json.loads(run(query) or "{}")).get("phase") != "Running":
            reason, message = _obstacle(status)
            has_ended = status.get("phase") in ("Failed", "Succeeded")
            if has_ended or reason in HOPELESS or time.monotonic() > deadline:
                raise Failure(f"the pod did not start: {reason}: {message}".rstrip(": "))
            time.sleep(pause := min(2 * pause, 2))

    def create(self, creation: Creation) -> str:
        self.settings.refuse_host_workspace("a pod does not share this machine's files")
        pod = self._pod()
        # Inside a cluster there may be no context.
        self.context = self.context or attempt(self._kubectl("config", "current-context")).output
        # A cluster that cannot be reached, or that refuses us, has nothing to destroy.
        kinds = ",".join(self.kinds)
        run(self._kubectl("get", "--ignore-not-found", kinds, self.settings.instance))
        if not self.settings.has_network:
            nothing_allowed = {
                "podSelector": {"matchLabels": self.labels},
                "policyTypes": ["Ingress", "Egress"],
            }
            creation.request(
                lambda: self._make("networking.k8s.io/v1", "NetworkPolicy", nothing_allowed))
        self.namespace = creation.request(lambda: self._make("v1", "Pod", pod))
        self._await_pod()
        self.install()
        return f"{self.namespace}/{self.context}"

    def destroy(self) -> None:
        # One after the other: the policy has to outlast the pod.
        for kind in self.kinds:
            run(self._kubectl("delete", "--ignore-not-found", kind, self.settings.instance))


def choose(settings: Settings) -> Backend:
    return Kubernetes(settings)
