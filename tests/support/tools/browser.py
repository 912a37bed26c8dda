"""Drives a headless Chromium through its DevTools pipe, with real mouse and key events.

with open_browser(folder) as browser:
    browser.visit(path.as_uri())
    browser.click("document.getElementById('reset')")
    assert browser.evaluate("document.title") == "app"

An element is given as a JavaScript expression. Leaving the block fails if a page logged an error.
"""

import base64
import contextlib
import json
import os
import shutil
import socket
import subprocess

import pytest

from support.harness import TIMEOUT_S, start

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-extensions",
         "--disable-dev-shm-usage", "--remote-debugging-pipe"]


class Browser:
    def __init__(self, pipe):
        self.pipe, self.unread, self.last_id, self.session = pipe, b"", 0, {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log"):
            self.call(f"{domain}.enable")
        self.resize(1280, 800)

    def receive(self):
        while b"\0" not in self.unread:
            more = self.pipe.recv(1 << 16)
            assert more, "Chromium has exited"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
            assert message["method"] != "Page.javascriptDialogOpening", message
        return message

    def call(self, method, **params):
        self.last_id += 1
        request = dict(id=self.last_id, method=method, params=params, **self.session)
        self.pipe.sendall(json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.last_id:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def errors(self):
        """Exceptions, failed loads, and whatever a page wrote to its console."""
        kinds = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
        return [event["params"] for event in self.events if event["method"] in kinds]

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def visit(self, url):
        seen = len(self.events)
        assert "errorText" not in self.call("Page.navigate", url=url)
        while not any(event["method"] == "Page.loadEventFired" for event in self.events[seen:]):
            self.receive()

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                          awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def box(self, element):
        return self.evaluate(f"({element}).getBoundingClientRect().toJSON()")

    def hover(self, element):
        box = self.box(element)
        middle = dict(x=box["x"] + box["width"] / 2, y=box["y"] + box["height"] / 2)
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **middle)
        return middle

    def click(self, element):
        middle = self.hover(element)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **middle)

    def press(self, *keys):
        """Each key is a character, or a name such as Escape."""
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=key * (len(key) == 1))
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


@contextlib.contextmanager
def open_browser(folder):
    """Skips the test if there is no Chromium. It keeps its files in `folder`."""
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if not program:
        pytest.skip("chromium is not installed")
    flags = [*FLAGS, f"--user-data-dir={folder}/chromium"] + ["--no-sandbox"] * (os.geteuid() == 0)
    ours, theirs = socket.socketpair()
    ours.settimeout(TIMEOUT_S)
    # Chromium reads from descriptor 3 and writes to 4.
    argv = ["sh", "-c", 'exec "$@" 3<&0 4>&0 </dev/null', "sh", program, *flags]
    with ours, theirs, start(argv, stdin=theirs, stdout=subprocess.DEVNULL,
                             stderr=subprocess.DEVNULL) as process:
        theirs.close()
        browser = Browser(ours)
        yield browser
        browser.evaluate("0")
        assert browser.errors() == []
        # It exits when the pipe closes, and must be done with the folder before that is removed.
        ours.close()
        process.wait(TIMEOUT_S)
