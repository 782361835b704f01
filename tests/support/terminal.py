"""A program on a terminal of tmux's, to press keys at and to read from."""

import os
import re
import shlex
import time
from pathlib import Path

from .run import need, run

PATIENCE = 60  # seconds; only a failing test waits so long


class Terminal:
    """Runs a shell command in the current directory. When it has ended, the screen says "status N", and whether
    the terminal's settings are "restored". Its process id is in the file `pid`."""

    def __init__(self, command, width=80, height=24, **environment):
        environment = {"LC_ALL": "C.UTF-8", "TERM": "screen"} | environment
        inner = f"echo $$ > pid; exec env {shlex.join(f'{k}={v}' for k, v in environment.items())} {command}"
        Path("session.sh").write_text(
            f"trap : INT QUIT; ulimit -c 0; before=$(stty -g); sh -c {shlex.quote(inner)}; status=$?\n"
            '[ "$before" = "$(stty -g)" ] && echo restored; echo "status $status"; read -r line\n')
        self.tmux("new-session", "-d", "-x", width, "-y", height, "sh session.sh", ";", "set", "status", "off")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.tmux("kill-server")

    @staticmethod
    def tmux(*arguments):
        environment = {name: value for name, value in os.environ.items() if name != "TMUX"}
        return run(need("tmux"), "-u", "-f", "/dev/null", "-S", "tmux.socket", *arguments, env=environment).stdout

    def lines(self, *flags):
        return self.tmux("capture-pane", "-p", *flags).splitlines()

    def selected(self):
        """The line of the list that is in reverse video."""
        marked = [at for at, line in enumerate(self.lines("-e")) if at and re.search(r"\x1b\[(\d+;)*7m", line)]
        return self.lines()[marked[0]] if marked else ""

    def wait(self, holds):
        """Waits until `holds(text of the screen)` is true, and the screen has settled. Returns its lines."""
        deadline, before = time.monotonic() + PATIENCE, None
        while not (holds(text := "\n".join(self.lines())) and text == before):
            assert time.monotonic() < deadline, f"the screen stays:\n{text}"
            before = text
            time.sleep(0.01)
        return text.split("\n")

    def press(self, *keys, see=(), gone=(), on=None):
        """Presses keys, by tmux's names. Then waits to `see` each text, for each that is `gone` to be, and for the
        selection to be `on` a line with that text."""
        see, gone = ([texts] if isinstance(texts, str) else texts for texts in (see, gone))
        if keys:
            self.tmux("send-keys", *keys)
        return self.wait(lambda screen: all(text in screen for text in see)
                         and not any(text in screen for text in gone) and (on is None or on in self.selected()))

    def assert_ended(self, status=0):
        self.press(see=["restored", f"status {status}"])
        assert self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_flag}").split() == ["0", "1", "0"]
