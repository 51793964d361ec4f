"""Busy threads, for a kernel that is to be copied."""
import pathlib
import subprocess

FOLDER = pathlib.Path(__file__).parent


def starting_cell(scratch: pathlib.Path) -> str:
    """Code that starts them, as `busy`. It carries the library, which no sandbox would show."""
    library = scratch / "native.so"
    subprocess.run(["cc", "-O2", "-Wall", "-Wextra", "-D_GNU_SOURCE", "-shared", "-fPIC", "-s",
                    "-pthread", "-o", library, FOLDER / "native.c"], check=True)
    return (f"{(FOLDER / 'cell.py').read_text()}\n"
            f"busy = Busy(bytes.fromhex('{library.read_bytes().hex()}'))")
