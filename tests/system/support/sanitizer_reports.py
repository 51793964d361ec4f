"""Finds the sanitizers' reports, in text and in the files that their `log_path` option makes."""
import pathlib
import re

REPORT = re.compile(r"ERROR: \w+Sanitizer|\.[ch]:\d+:\d+: runtime error:")

# LeakSanitizer's tracer writes these when the program is killed during its check at exit.
NOTICE = re.compile(r"^==\d+==(Unable to get registers from thread \d+\."
                    r"|Running thread \d+ was not suspended\. False leaks are possible\.)\n", re.M)


def read(folder: pathlib.Path) -> list[str]:
    """The reports in the folder, but for those that have nothing besides such notices."""
    texts = [path.read_text(errors="replace") for path in folder.iterdir()]
    return [text for text in texts if NOTICE.sub("", text)]
