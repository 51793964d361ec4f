"""An API server with one node, for the real kubectl.

Its objects, discovery and errors follow the Kubernetes API reference. `exec` speaks
v5.channel.k8s.io: a message's first byte is its stream (0 to 2; 3 for the final Status), and 255
closes the stream that the next byte names.
"""
import contextlib
import json

import pytest

from . import tools
from .service import Box, Service, Table, WebSocket, in_thread

POLICIES = "/apis/networking.k8s.io/v1"
MISSING_IMAGE = "missing"


def _resources(version, name, kind):
    resource = {"name": name, "singularName": kind.lower(), "namespaced": True, "kind": kind,
                "verbs": ["create", "delete", "get"]}
    return 200, {"kind": "APIResourceList", "groupVersion": version, "resources": [resource]}


class Kubernetes(Service):
    needs_token = False  # kubectl sends none over plain HTTP
    creation = "POST /api/v1/namespaces/research/pods"
    routes = {
        "GET /api": "core_versions",
        "GET /apis": "groups",
        "GET /api/v1": "core_resources",
        f"GET {POLICIES}": "network_resources",
        "POST /api/v1/namespaces/*/(pods)": "create",
        "GET /api/v1/namespaces/*/(pods)/*": "get",
        "DELETE /api/v1/namespaces/*/(pods)/*": "delete",
        "GET /api/v1/namespaces/*/pods/*/exec": "execute",
        f"POST {POLICIES}/namespaces/*/(networkpolicies)": "create",
        f"GET {POLICIES}/namespaces/*/(networkpolicies)/*": "get",
        f"DELETE {POLICIES}/namespaces/*/(networkpolicies)/*": "delete",
    }

    def __init__(self, root):
        pytest.importorskip("wsproto")
        self.kubeconfig = root / "kubeconfig"
        self.keys = {"type": "kubernetes", "image": "python", "command": tools.kubectl(),
                     "kubeconfig": self.kubeconfig}
        self.env = {"KUBECONFIG": str(self.kubeconfig)}
        self.objects = Table()
        super().__init__(root)
        self.use_context("research")

    def use_context(self, current):
        self.kubeconfig.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": current,
            "clusters": [{"name": "local", "cluster": {"server": self.url}}],
            "contexts": [{"name": name, "context": {"cluster": "local", "namespace": name}}
                         for name in ("research", "other")],
        }))

    def sandboxes(self):
        return list(self.objects)

    def refusal(self, code, message):
        return code, {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code,
                      "reason": "NotFound", "message": message}

    def core_versions(self, _):
        return 200, {"kind": "APIVersions", "versions": ["v1"]}

    def groups(self, _):
        version = {"groupVersion": "networking.k8s.io/v1", "version": "v1"}
        group = {"name": "networking.k8s.io", "versions": [version], "preferredVersion": version}
        return 200, {"kind": "APIGroupList", "apiVersion": "v1", "groups": [group]}

    def core_resources(self, _):
        return _resources("v1", "pods", "Pod")

    def network_resources(self, _):
        return _resources("networking.k8s.io/v1", "networkpolicies", "NetworkPolicy")

    def _is_isolated(self, pod):
        labels = pod["metadata"]["labels"]
        return any(
            policy["spec"]["podSelector"]["matchLabels"].items() <= labels.items()
            and "Egress" in policy["spec"]["policyTypes"] and not policy["spec"].get("egress")
            for (namespace, kind, _), policy in self.objects.items()
            if kind == "networkpolicies" and namespace == pod["metadata"]["namespace"])

    def _run_pod(self, key, pod):
        if pod["spec"]["containers"][0]["image"] != MISSING_IMAGE:
            self.boxes[key] = Box(self.root, not self._is_isolated(pod))
            return {"phase": "Running"}
        waiting = {"reason": "ImagePullBackOff", "message": 'Back-off pulling image "missing"'}
        return {"phase": "Pending", "containerStatuses": [{"state": {"waiting": waiting}}]}

    def create(self, request, namespace, kind):
        made = request.json()
        made["metadata"]["namespace"] = namespace
        key = (namespace, kind, made["metadata"]["name"])
        if kind == "pods":
            made["status"] = self._run_pod(key, made)
        self.objects[key] = made
        self.created.append(made)
        return 201, made

    def get(self, _, *key):
        return 200, self.objects[key]

    def delete(self, _, *key):
        deleted = self.objects[key]
        if key in self.boxes:
            self.boxes.pop(key).close()
        del self.objects[key]
        return 200, deleted

    def execute(self, request, namespace, name):
        process = self.boxes[namespace, "pods", name].start(request.query["command"])
        link = WebSocket(request, "v5.channel.k8s.io")

        def copy(stream, pipe):
            with pipe:
                while data := pipe.read1():
                    link.send(stream + data)

        def finish(copiers):
            for copier in copiers:
                copier.join()
            status = {"status": "Success"}
            if code := process.wait():
                status = {"status": "Failure", "reason": "NonZeroExitCode",
                          "details": {"causes": [{"reason": "ExitCode", "message": str(code)}]}}
            link.send(b"\3" + json.dumps(status).encode())
            link.close()

        in_thread(finish, [in_thread(copy, b"\1", process.stdout),
                           in_thread(copy, b"\2", process.stderr)])
        for message in link.messages():
            with contextlib.suppress(BrokenPipeError):
                if message == b"\xff\0":
                    process.stdin.close()
                elif message[0] == 0:
                    process.stdin.write(message[1:])
                    process.stdin.flush()
        with contextlib.suppress(BrokenPipeError):
            process.stdin.close()
