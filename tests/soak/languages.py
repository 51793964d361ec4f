"""The same few cells in each language. In a template, TEXT stands for the argument."""
import dataclasses
import shutil


@dataclasses.dataclass(frozen=True)
class Language:
    name: str
    say: str  # writes TEXT and a newline on stdout
    complain: str  # the same on stderr
    hold: str  # sets the variable `held`
    recall: str  # says what it holds, or nothing
    flood: str  # writes TEXT characters
    store: str  # writes the file `kept`
    fetch: str  # says what is in that
    read: str  # reads a line, and says it
    wait: str  # never ends
    fail: str
    failure: str  # the error code of that
    crash: str


def fill(template: str, text: object) -> str:
    return template.replace("TEXT", str(text))


PYTHON = Language(
    name="python",
    say="print('TEXT')",
    complain="import sys; print('TEXT', file=sys.stderr)",
    hold="held = 'TEXT'",
    recall="print(globals().get('held', ''))",
    flood="print(end='é' * TEXT)",
    store="with open('kept', 'w') as file: file.write('TEXT')",
    fetch="with open('kept') as file: print(file.read())",
    read="print(input())",
    wait="import time\nwhile True: time.sleep(1)",
    fail="raise ValueError('TEXT')",
    failure="exception",
    crash="import os; os.kill(os.getpid(), 9)",
)
BASH = Language(
    name="bash",
    say="echo 'TEXT'",
    complain="echo 'TEXT' >&2",
    hold="held='TEXT'",
    recall='echo "$held"',
    flood="printf %TEXTs",
    store="printf 'TEXT' >kept",
    fetch='echo "$(<kept)"',
    read='read -r line; echo "$line"',
    wait="while :; do sleep 1; done",
    fail="echo 'TEXT'; false",
    failure="exit_status",
    crash="kill -9 $BASHPID",
)
R = Language(
    name="r",
    say="cat('TEXT\\n')",
    complain="message('TEXT')",
    hold="held <- 'TEXT'",
    recall="writeLines(get0('held', ifnotfound = ''))",
    flood="cat(strrep('x', TEXT))",
    store="cat('TEXT', file = 'kept')",
    fetch="writeLines(readLines('kept', warn = FALSE))",
    read="writeLines(readline())",
    wait="repeat Sys.sleep(1)",
    fail="stop('TEXT')",
    failure="exception",
    crash="tools::pskill(Sys.getpid(), 9)",
)

INSTALLED = [PYTHON, BASH, R] if shutil.which("R") else [PYTHON, BASH]
