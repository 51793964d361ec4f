"""Downloads through a session's proxy and its forwarded port, and what hosts cost at the start."""
import contextlib
import pathlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from . import product
from .measure import REST_SECONDS, Report, medians_in_turn, seconds, side_by_side

MEGABYTES = 500

# Takes its address and port, and perhaps a certificate and a key.
SERVER = f"""
import socket, ssl, sys
listener = socket.create_server((sys.argv[1], int(sys.argv[2])))
if sys.argv[3:]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[3:])
    listener = context.wrap_socket(listener, server_side=True)
print(listener.getsockname()[1], flush=True)
megabyte = bytes(10**6)
while True:
    with listener.accept()[0] as peer:
        peer.recv(65536)
        peer.sendall(b"HTTP/1.1 200 OK\\r\\nContent-Length: {MEGABYTES}000000\\r\\n\\r\\n")
        for _ in range({MEGABYTES}):
            peer.sendall(megabyte)
"""
CURL = ["curl", "--fail", "--silent", "--show-error", "--output", "/dev/null"]


@contextlib.contextmanager
def server(*tls: pathlib.Path) -> Iterator[str]:
    """Gives its HOST:PORT."""
    with subprocess.Popen([sys.executable, "-c", SERVER, "127.0.0.2", "0", *tls],
                          stdout=subprocess.PIPE) as process:
        assert process.stdout
        try:
            yield f"127.0.0.2:{int(process.stdout.readline())}"
        finally:
            process.kill()


def make_certificate(folder: pathlib.Path) -> tuple[pathlib.Path, pathlib.Path]:
    certificate, key = folder / "server.crt", folder / "server.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-nodes", "-subj", "/O=Benchmark",
                    "-pkeyopt", "ec_paramgen_curve:P-256", "-addext", "subjectAltName=IP:127.0.0.2",
                    "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key


def secret_for(host: str) -> list[product.Frame]:
    return [{"name": "TOKEN", "value": "the-real-value", "hosts": [host]}]


def download(report: Report, connection: product.Connection, what: str, url: str,
             certificate: pathlib.Path, target: float, **fields: object) -> None:
    trust = {"SSL_CERT_FILE": str(certificate), "CURL_CA_BUNDLE": str(certificate)}
    sessions = [connection.open(kernel="bash", inherit=trust, **fields),
                connection.open(kernel="bash", inherit=trust, network="host")]
    command = " ".join([*CURL, url])
    proxied, direct = side_by_side(5, 1, lambda: connection.run(sessions[0], command),
                                   lambda: connection.run(sessions[1], command))
    report.within(what, proxied, "a direct one", direct, target)


def forwarded(report: Report, connection: product.Connection, host: str) -> None:
    session = connection.open()
    connection.ask("spawn", session=session, run="server",
                   argv=[sys.executable, "-c", SERVER, "127.0.0.1", "8000"])
    while not connection.ask("attach", session=session, run="server", wait=0.01)["stdout"]:
        pass
    port = connection.ask("forward", session=session, port=8000)["host_port"]

    def fetch(address: str) -> None:
        subprocess.run([*CURL, "--noproxy", "*", f"http://{address}/"], check=True)

    through, direct = side_by_side(5, 1, lambda: fetch(f"127.0.0.1:{port}"), lambda: fetch(host))
    report.within("the same from a forwarded port", through, "a direct one", direct)


def starts(report: Report, connection: product.Connection) -> None:
    def first_result(**fields: object) -> float:
        def start() -> None:
            connection.run(connection.open(session="new", **fields), "1+1")

        took = seconds(start)
        connection.ask("close", session="new")
        return took

    plain, with_hosts, with_secret = medians_in_turn(
        21, REST_SECONDS, first_result, lambda: first_result(allow_hosts=["pypi"]),
        lambda: first_result(secrets=secret_for("github")))
    report.within("first result with allow_hosts", with_hosts, "one with no network", plain)
    report.within("first result with a secret", with_secret, "one with no network", plain)


def run(report: Report) -> None:
    with product.serve() as supervisor, tempfile.TemporaryDirectory() as folder:
        connection = supervisor.connect()
        starts(report, connection)
        certificate, key = make_certificate(pathlib.Path(folder))
        with server() as plain, server(certificate, key) as secure:
            download(report, connection, f"download of {MEGABYTES} MB through the proxy",
                     f"http://{plain}/", certificate, 2, allow_hosts=[plain])
            download(report, connection, "the same over HTTPS", f"https://{secure}/", certificate,
                     2, allow_hosts=[secure])
            download(report, connection, "the same from a secret's host", f"https://{secure}/",
                     certificate, 0, secrets=secret_for(secure))
            forwarded(report, connection, plain)
