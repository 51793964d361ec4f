"""Builds the package for pip (PEP 517 and 660), with nothing that would have to be downloaded."""
import base64
import hashlib
import io
import pathlib
import re
import tarfile
import zipfile

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parents[1]
VERSION = re.findall(r"^VERSION = (\S+)$", (ROOT / "Makefile").read_text("utf-8"), re.M)[0]
NAME = f"cellar-{VERSION}"

METADATA = f"""\
Metadata-Version: 2.1
Name: cellar
Version: {VERSION}
Summary: Sandboxed notebook sessions: the client of the Cellar supervisor
License: MIT
Requires-Python: >=3.10
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
""".encode()
WHEEL = b"Wheel-Version: 1.0\nGenerator: cellar\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def package_files() -> list[pathlib.Path]:
    return [*sorted(HERE.glob("cellar/*.py")), HERE / "cellar/py.typed"]


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def write_wheel(folder: str, files: dict[str, bytes]) -> str:
    info, wheel_name = f"{NAME}.dist-info", f"{NAME}-py3-none-any.whl"
    files |= {f"{info}/METADATA": METADATA, f"{info}/WHEEL": WHEEL,
              f"{info}/LICENSE": (ROOT / "LICENSE").read_bytes()}
    record = "".join(record_line(*file) for file in files.items()) + f"{info}/RECORD,,\n"
    with zipfile.ZipFile(pathlib.Path(folder, wheel_name), "w") as wheel:
        for name, content in {**files, f"{info}/RECORD": record.encode()}.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel_name


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: str | None = None) -> str:
    files = {str(path.relative_to(HERE)): path.read_bytes() for path in package_files()}
    return write_wheel(wheel_directory, files)


def build_editable(wheel_directory: str, config_settings: object = None,
                   metadata_directory: str | None = None) -> str:
    return write_wheel(wheel_directory, {"cellar.pth": bytes(HERE) + b"\n"})


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    others = [ROOT / name for name in ("LICENSE", "Makefile", "pyproject.toml")]
    with tarfile.open(pathlib.Path(sdist_directory, f"{NAME}.tar.gz"), "w:gz") as archive:
        for path in [*package_files(), HERE / "build_backend.py", *others]:
            archive.add(path, f"{NAME}/{path.relative_to(ROOT)}")
        entry = tarfile.TarInfo(f"{NAME}/PKG-INFO")
        entry.size = len(METADATA)
        archive.addfile(entry, io.BytesIO(METADATA))
    return f"{NAME}.tar.gz"
