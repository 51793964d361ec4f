"""What the tests of tools, grants and approvals share."""
import contextlib
import fcntl
import http.server
import json
import os
import threading

import common
from harness import ok


def tool(session, name, /, **arguments):
    return session.ask("tool", tool=name, arguments=arguments)


def start_tool(session, name, /, **arguments):
    return session.client.send("tool", session=session.name, tool=name, arguments=arguments)


def grant(lab, name, tool, mode="auto", paths=(".",), hosts=(), session_paths=(), **keys):
    lines = [f"{key} = {json.dumps(value)}" for key, value in
             {"tool": tool, "mode": mode, **keys}.items()]
    lines.append("[constraints]")
    constraints = {"paths": paths, "hosts": hosts, "session_paths": session_paths}
    lines += [f"{key} = {json.dumps(list(map(str, values)))}"
              for key, values in constraints.items() if values]
    (lab.root / "grants").mkdir(exist_ok=True)
    (lab.root / "grants" / f"{name}.conf").write_text("\n".join(lines) + "\n")


def serve_with_grants(lab, more=""):
    (lab.root / "grants").mkdir(exist_ok=True)
    return lab.serve(config=f"[paths]\ngrants = {lab.root}/grants\n{more}")


def settling(supervisor, decision):
    """An on_frame that approves or denies."""
    return lambda frame: ok(common.ask_admin(supervisor, decision, approval=frame["approval"]))


def records(lab):
    return [json.loads(line) for path in sorted(lab.home.glob("audit/*.jsonl"))
            for line in path.read_text().split("\n")[:-1]]


@contextlib.contextmanager
def audit_held_up(lab):
    """Takes the writers' lock, so that no record is written meanwhile."""
    folder = os.open(lab.home / "audit", os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


@contextlib.contextmanager
def web_server(address="127.0.0.1"):
    """Serves b"page", at /to/URL a redirect, and at /stall nothing until the client leaves.

    Its `paths` are those that were asked for.
    """
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            if self.path == "/stall":
                self.rfile.read()
                return
            self.send_response(302 if self.path.startswith("/to/") else 200)
            self.send_header("Location", self.path[len("/to/"):] or "/to/")
            self.end_headers()
            self.wfile.write(b"page")

        def log_message(self, *_):
            pass

    with http.server.HTTPServer((address, 0), Handler) as server:
        server.paths, server.url = [], f"http://{address}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
