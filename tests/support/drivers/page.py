"""Reads and operates the page of `sonde view` as a user would."""

import time

from support.harness import TIMEOUT_S

FLAME = "document.querySelector('.flame canvas')"
FLAME_ROW = 19


class Page:
    def __init__(self, browser, path, state=""):
        self.browser = browser
        browser.visit("about:blank")
        browser.visit(f"{path.as_uri()}#{state}")
        self.wait_for("document.querySelector('main')")

    def wait_for(self, expression):
        deadline = time.monotonic() + TIMEOUT_S
        while not self.browser.evaluate(f"Boolean({expression})"):
            assert time.monotonic() < deadline and not self.browser.errors(), expression
            time.sleep(0.02)

    def settle(self):
        self.browser.evaluate("new Promise(r => requestAnimationFrame(() => setTimeout(r)))")

    def text(self, selector):
        return self.browser.evaluate(f"document.querySelector({selector!r}).innerText")

    def rows(self, label):
        """The cells of a table's rows that are in view."""
        self.settle()
        rows = f"document.querySelectorAll('[aria-label=\"{label}\"] .rows .row')"
        return self.browser.evaluate(
            f"[...{rows}].map(row => [...row.children].map(cell => cell.textContent))")

    def functions(self):
        """The self share, total share and count of each function, by name."""
        return {row[3]: tuple(row[:3]) for row in self.rows("Functions")}

    def click(self, selector, text=""):
        self.settle()
        self.browser.click(f"[...document.querySelectorAll({selector!r})]"
                           f".find(element => element.textContent.includes({text!r}))")

    def mouse(self, kind, x, y, **more):
        self.browser.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **more)

    def frame_at(self, across, depth, clicks=False):
        """Hovers over a frame, at the fraction `across` of the width. Returns its tooltip."""
        box = self.browser.box(FLAME)
        spot = box["x"] + across * box["width"], box["y"] + (depth + 0.5) * FLAME_ROW
        self.mouse("mouseMoved", *spot)
        tip = self.browser.evaluate(
            "(tip => tip.hidden ? [] : [...tip.children].map(line => line.textContent))"
            "(document.querySelector('.tip'))")
        for kind in ("mousePressed", "mouseReleased") if clicks else ():
            self.mouse(kind, *spot, button="left", clickCount=1)
        return tip

    def pixel(self, canvas, across, y):
        """Reads from a copy of the canvas, since Chromium warns if one is read back often."""
        return tuple(self.browser.evaluate(f"""{{
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage({canvas}, -Math.round({across} * {canvas}.width), -{y});
            [...copy.getImageData(0, 0, 1, 1).data].slice(0, 3);
        }}"""))

    def colour_at(self, across, depth):
        return self.pixel(FLAME, across, depth * FLAME_ROW + 2)

    def drag(self, start, end):
        """Drags over the timeline. `start` and `end` are fractions of its width."""
        box = self.browser.box("document.querySelector('.track')")
        for kind, part in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
            self.mouse(kind, box["x"] + part * box["width"], box["y"] + 5, button="left",
                       clickCount=1)

    def state(self):
        return self.browser.evaluate(
            "Object.fromEntries(new URLSearchParams(location.hash.slice(1)))")

    def back(self):
        self.browser.evaluate(
            "new Promise(r => { addEventListener('hashchange', () => r()); history.back(); })")
