"""A real terminal: a tmux server of the test's own, with an interactive bash in it."""
import shlex

import harness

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
        self._tmux("load-buffer", "-", input=text)
        self._tmux("paste-buffer", "-p")

    def screen(self, colours=False):
        text = self._tmux("capture-pane", "-p", "-J", *(["-e"] if colours else []))
        return "\n".join(line.rstrip() for line in text.rstrip().splitlines())

    def expect(self, *lines):
        """Waits until the screen ends with these lines."""
        ending = "\n" + "\n".join(lines)
        try:
            harness.wait_until(lambda: ("\n" + self.screen()).endswith(ending), repr(lines))
        except AssertionError as failure:
            raise AssertionError(f"{failure}; the screen has:\n{self.screen()}") from None
