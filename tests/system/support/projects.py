"""Checkouts, environments and tools as a user has them, made in the lab."""
import pathlib
import sys
import zipfile

PRIVATE_TEXT = "for my eyes"


def on_host(lab, script, **options):
    return lab.run("bash", "-ec", script, check=True, **options).stdout


def in_home(lab, name, content="", mode=0o644):
    path = pathlib.Path(lab.env["HOME"], name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    path.chmod(mode)
    return path


def private_file(lab):
    """A file of the user's that no session is given."""
    return in_home(lab, "private/notes", PRIVATE_TEXT)


def shell(client, folder, **fields):
    return client.open(kernel="bash", workspace=str(folder), **fields)


def sees(session, path):
    """Whether a bash session can read a file."""
    return session.run(f"cat '{path}'")["ok"]


class Venv:
    def __init__(self, lab, folder, *flags, base=sys.executable):
        lab.run(base, "-m", "venv", "--without-pip", *flags, folder, check=True)
        self.folder, self.python = folder, folder / "bin/python"
        [self.packages] = folder.glob("lib/python3.*/site-packages")


def make_wheel(folder):
    info = "fox-1.0.dist-info"
    files = {
        "fox.py": "def main(): print(42)",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: fox\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[console_scripts]\nfox = fox:main\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(folder / "fox-1.0-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)


def remedies(session):
    """Those of the guards with which a session opened."""
    return [guard.get("remedy") for guard in session.opened["guards"]]
