"""The viewer's page in Chromium, on a million samples, and its size for a real program."""

import importlib
import sys
import time
from statistics import median
from typing import Any

from ..runner import HERE, Runner, output_of
from ..table import Limit, Table
from .reading import synthesize

# Each gives the milliseconds until the frame after its work has been drawn.
DRAWN = "new Promise(r => requestAnimationFrame(() => setTimeout(() => r(performance.now() - {}))))"
ZOOM = """{{
    const canvas = document.querySelector(".flame canvas"), box = canvas.getBoundingClientRect();
    var start = performance.now();
    canvas.dispatchEvent(new MouseEvent("click", {{
        clientX: box.x + {across} * box.width, clientY: box.y + ({depth} + 0.5) * 19 }}));
    if (!location.hash.includes("zoom"))
        throw Error("no frame is there");
}}""" + DRAWN.format("start")
SPOTS = [(0.5, 1), (0.3, 4), (0.5, 7), (0.6, 9)]


def open_browser(runner: Runner) -> Any:
    """Starts Chromium with the tests' driver."""
    sys.path.append(str(HERE.parent / "tests"))
    return importlib.import_module("support.tools.browser").open_browser(runner.scratch)


def first_view_ms(browser: Any, url: str) -> float:
    browser.visit("about:blank")
    browser.visit(url)
    while not browser.evaluate("Boolean(document.querySelector('main'))"):
        time.sleep(0.005)
    return float(browser.evaluate(DRAWN.format(0)))


def zoom_ms(browser: Any, across: float, depth: int) -> float:
    browser.press("Escape")
    browser.evaluate(DRAWN.format(0))
    return float(browser.evaluate(ZOOM.format(across=across, depth=depth)))


def run(runner: Runner) -> list[Table]:
    first = Table("First view of a million samples (ms, median)", limit=Limit(2000))
    zoom = Table("Time to answer a zoom (ms, median of each round's slowest)", limit=Limit(100))
    size = Table("Size of a page (MB)", limit=Limit(2), decimals=2)
    page, capture = runner.scratch / "page.html", runner.scratch / "viewer.data"

    output_of([runner.sonde, "export", "-o", page, synthesize(runner, 10**6)])
    loads, zooms = [], []
    with open_browser(runner) as browser:
        for _ in range(runner.rounds):
            loads.append(first_view_ms(browser, page.as_uri()))
            zooms.append(max(zoom_ms(browser, *spot) for spot in SPOTS))
    first.add("page", median(loads))
    zoom.add("page", median(zooms))

    for workload in runner.workloads("cpu"):
        runner.measure([runner.sonde, "record", "-o", capture, "--", *workload.argv])
        output_of([runner.sonde, "export", "-o", page, capture])
        size.add(workload.name, page.stat().st_size / 1e6)
    return [first, zoom, size]
