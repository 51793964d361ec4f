"""A real terminal: a tmux server of the test's own, with an interactive bash in it."""
import shlex

import harness
import processes

PROMPT = "shell$"


class Terminal:
    def __init__(self, lab):
        self._lab = lab
        self._tmux("new-session", "-d", "-x", "120", "-y", "100", "env", f"PS1={PROMPT} ",
                   "HISTFILE=", "LC_ALL=C.UTF-8", f"PATH={harness.CELLAR.parent}:{lab.env['PATH']}",
                   "bash", "--norc", "--noprofile")
        self.expect(PROMPT)

    def _tmux(self, *words, **options):
        done = self._lab.run("tmux", "-u", "-S", self._lab.root / "tmux", "-f", "/dev/null",
                             *words, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def close(self):
        self._tmux("kill-server")

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def type(self, text):
        self._tmux("send-keys", "-l", "--", text)

    def enter(self, text):
        self.type(text + "\r")

    def command(self, *words):
        self.enter(shlex.join(map(str, words)))

    def paste(self, text):
        self._tmux("load-buffer", "-", input=text, text=isinstance(text, str))
        self._tmux("paste-buffer", "-p")

    def resize(self, rows, columns):
        self._tmux("resize-window", "-x", columns, "-y", rows)
        harness.wait_until(lambda: f"rows {rows}; columns {columns};" in self._stty(), "it resizes")

    def _stty(self):
        device = self._tmux("display-message", "-p", "#{pane_tty}").strip()
        return self._lab.run("stty", "-a", "-F", device, check=True).stdout

    def settings(self):
        """The words of stty(1), but for those that bash's line editor changes."""
        return [word for word in self._stty().split()
                if word.lstrip("-") in ("isig", "opost", "ixon", "iexten")]

    def find(self, name):
        """The pid of the only program with this name that runs in the terminal."""
        shell = int(self._tmux("display-message", "-p", "#{pane_pid}"))
        [pid] = [pid for pid in processes.descendants(shell) if processes.name(pid) == name]
        return pid

    def screen(self, colours=False):
        text = self._tmux("capture-pane", "-p", "-J", *(["-e"] if colours else []))
        return "\n".join(line.rstrip() for line in text.rstrip().splitlines())

    def expect(self, *lines):
        """Waits until the screen ends with these lines."""
        ending = "\n" + "\n".join(lines)
        self._await(lambda screen: screen.endswith(ending), lines)

    def await_text(self, text):
        """Waits until this is anywhere on the screen, and returns the screen."""
        return self._await(lambda screen: text in screen + "\n", text)

    def _await(self, matches, what):
        try:
            return harness.wait_until(
                lambda: matches(screen := "\n" + self.screen()) and screen, repr(what))
        except AssertionError as failure:
            raise AssertionError(f"{failure}; the screen has:\n{self.screen()}") from None
