"""A mouse and a keyboard for a Blender on an X display, in which `window.py` runs."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from PIL import ImageGrab

WIDTH, HEIGHT = 800, 900  # Software OpenGL takes its time over each pixel of each redraw.
PATIENCE = 180


@dataclass
class Desktop:
    """Places are Blender's: pixels from the bottom left."""

    display: str
    folder: Path
    height: int = HEIGHT

    def ask(self, code):
        """The value of an expression in `window.py`."""
        (self.folder / "asking").write_text(code)
        (self.folder / "asking").replace(self.folder / "question")
        self._until((file := self.folder / "answer").exists, code)
        answer = json.loads(file.read_text())
        file.unlink()
        assert "error" not in answer, answer["error"]
        return answer["value"]

    def wait(self, code):
        self._until(lambda: self.ask(f"bool({code})"), code)

    def find(self, text, across=0.3, below=None):
        return self.ask(f"find({text!r}, {across}, {below[1] if below else self.height})")

    def move(self, place):
        for step in (3, 0):  # Blender needs to see the pointer arrive.
            self._send("mousemove", place[0] + step, self.height - 1 - place[1])

    def click(self, place):
        self.move(place)
        self._send("click", 1)

    def drag(self, start, end):
        self.move(start)
        self._send("mousedown", 1)
        self.move(end)
        self._send("mouseup", 1)

    def key(self, name):
        self._send("key", name)

    def enter(self, place, text):
        self.click(place)
        self._send("type", "--delay", 30, text)
        self.key("Return")

    def screenshot(self, name):
        ImageGrab.grab(xdisplay=self.display).save(self.folder / f"{name}.png")

    def _send(self, *arguments):
        variables = os.environ | {"DISPLAY": self.display}
        subprocess.run(["xdotool", *map(str, arguments)], env=variables, check=True)
        for _ in range(2):  # After each answer, Blender handles what has come.
            self.ask("None")

    def _until(self, condition, name):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, name
            time.sleep(0.05)
