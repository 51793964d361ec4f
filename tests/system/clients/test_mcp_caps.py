"""No result of `cellar mcp` is too large for a host, and the model is told what it lacks."""
import re

import pytest

import mcp_hosts
from harness import decode
from mcp_hosts import IMAGE, call, images_of, text_of, with_both_clients

connect, host = mcp_hosts.connect, mcp_hosts.host
pytestmark = pytest.mark.time_limit(300)

MAX_REPLY_BYTES = int(9.75 * 2**20)
LARGEST_IMAGE = 3_750_000


def showing(*sizes):
    return IMAGE + f"for n, size in enumerate({sizes}, 1): display(image(n, size), raw=True)\n"


@with_both_clients
def test_large_images_cost_neither_the_connection_nor_the_variables(host):
    cell = "x = 42\n" + showing(100, *[LARGEST_IMAGE] * 4)
    result = host.result(host.start("execute", code=cell))
    assert images_of(result) == [1, 4, 5] and not result["isError"]
    assert text_of(result) == (
        "[image 3 of 5, of 5000000 bytes in base64, is left out]\n"
        "[image 2 of 5, of 5000000 bytes in base64, is left out]\n"
        f"[a result holds 256 displays, 16 images and {MAX_REPLY_BYTES} bytes; "
        "show fewer or smaller ones in a cell, or save them and use read_file]\n")

    result = host.result(host.start("wait", run=host.background(cell)))
    assert images_of(result) == [1, 4, 5] and 'wait with the cursor "start"' in text_of(result)
    assert host.ok("execute", code="x") == "42\n"


def test_the_cap_counts_text_as_it_is_encoded(lab):
    """A control character takes six bytes. The small images fill whatever room is left."""
    lab.write("controls", b"\1" * 2_000_000)
    sizes = [100 << n for n in range(15)] + [LARGEST_IMAGE]
    cells = [showing(*sizes) + "print('\\1' * 2_000_000); raise ValueError('\\1' * 2_000_000)",
             showing(*sizes[:-1]) + "display({'text/plain': '\\1' * 2_000_000}, raw=True)"]
    done = lab.cellar("mcp", "--max-output", "1000000", text=False, input=b"".join(
        [*(call("i" * 250, "execute", code=cell) for cell in cells),
         call(1, "read_file", path="controls")]))
    lines = done.stdout.splitlines(keepends=True)
    assert len(lines) == 3 and max(map(len, lines)) <= MAX_REPLY_BYTES
    for line in lines:
        assert text_of(decode(line)["result"]).count("\1") > 990_000
    for line in lines[:2]:
        assert len(line) > MAX_REPLY_BYTES - 8192
        assert "in base64, is left out]" in text_of(decode(line)["result"])


def test_what_is_over_a_cap_leaves_its_size_the_cap_and_a_remedy(lab, connect):
    supervisor = lab.serve("--max-output", "250000")
    host = connect("--socket", supervisor.socket_path)
    too_large = r"a frame of 70\d{5} bytes is over the cap of 6500000 bytes; make it smaller"
    assert re.search(too_large, host.ok("execute", code="""
display({'text/html': 'y' * 7_000_000}, raw=True)"""))
    text = host.ok("execute", code="""
class Table:
    def __repr__(self): return 'a table'
    def _repr_html_(self): return 'y' * 7_000_000
Table()""")
    assert text.startswith("a table\n[the result is kept only as text: ")
    assert re.search(too_large, text)
    assert "5000004 bytes in base64 is over the cap of 5000000; show a smaller one" in host.ok(
        "execute", code=showing(LARGEST_IMAGE + 3))


def test_a_long_listing_says_how_to_see_the_rest(lab, connect):
    for number in range(50):
        lab.write(f"file-{number}", "")
    text = connect("--max-output", "100").ok("list_dir")
    assert text.endswith(
        "[a result holds 100 characters; list a part of the folder with execute]\n")
