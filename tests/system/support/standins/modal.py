"""Starts modal.mjs. Its state is in files, which a test may look at and change."""
import secrets
import signal
import subprocess

from . import tools
from .service import BOX, require_namespaces


class Modal:
    def __init__(self, root):
        require_namespaces()
        node, sdk = tools.node(), tools.modal_sdk()
        self.token = "as-" + secrets.token_hex(16)
        self._root, self._sandboxes, self.images = root, root / "sandboxes", root / "images"
        self.env = {"MODAL_TOKEN_ID": "ak-" + secrets.token_hex(16),
                    "MODAL_TOKEN_SECRET": self.token}
        self._process = subprocess.Popen(
            [node, BOX.with_name("modal.mjs"), sdk, root], stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, env=self.env | {"PATH": "/usr/bin:/bin"})
        self.env["MODAL_SERVER_URL"] = f"http://127.0.0.1:{int(self._process.stdout.readline())}"
        self.keys = {"type": "modal", "mode": "direct", "node": node, "sdk": sdk}

    def sandboxes(self):
        return [folder.name for folder in self._sandboxes.iterdir()]

    def delay_creation(self):
        (self._root / "delay").touch()

    def allow_creation(self):
        (self._root / "delay").unlink()

    def was_asked_to_create(self):
        return (self._root / "asked-to-create").exists()

    def was_asked_to_delete(self):
        return (self._root / "asked-to-find").exists()

    def has_created(self):
        return (self._root / "created").exists()

    def cut_links(self):
        self._process.send_signal(signal.SIGHUP)

    def close(self):
        self._process.communicate()
