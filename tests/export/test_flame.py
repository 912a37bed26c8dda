"""sonde export --format svg"""

import collections
import random

import pytest

from support.capture_format import TRUNCATED, Builder, Code
from support.readers.flame_graph import SVG, Flame, shown
from support.synthetic import exact_captures
from support.synthetic.hostile_names import HOSTILE_NAMES, hostile_capture
from support.synthetic.trace_captures import TraceBuilder
from support.targets.three_to_one import assert_three_to_one, sample_three_to_one
from support.tools.browser import open_browser


def flame(sonde, *args):
    return Flame(sonde.run("export", "--format", "svg", *args).stdout)


def test_an_xml_parser_finds_the_three_quarters(sonde):
    _, capture = sample_three_to_one(sonde)
    graph = flame(sonde, capture.path)
    heavy, light = (max(f.width for f in graph.frames if f.label == n) for n in ("heavy", "light"))
    assert_three_to_one(heavy, light, capture)
    assert "samples of" in graph.header and "Missed" in graph.header


def test_each_kind_of_code_has_its_colour(sonde, folder):
    made = Builder().sample(["main", Code("read", "/lib/libc.so.6"), Code("vfs", "[kernel]")], 4)
    made.sample(["main", Code("hot", "[jit]")], 2).sample("lost", 2, root=TRUNCATED)
    made.write("sample", task=made.task(), event=1, stack=made.stack("main"), weight=2 * 10**6,
               waiting=1, repeats=1)
    graph = flame(sonde, made.save(folder / "t.data"))
    assert {path: (f.tone, f.weight // 10**6) for path, f in graph.paths().items()} == {
        "": ("other", 10), "main": ("program", 8), "main;read": ("library", 4),
        "main;read;vfs": ("kernel", 4), "main;hot": ("generated", 2),
        "main;[waiting]": ("waiting", 2), "[truncated]": ("truncated", 2),
        "[truncated];lost": ("program", 2)}
    assert graph["main"].details == "in app 80.0%, 8.0 ms, 8 samples; self 20.0%; waiting 20.0%"
    assert "2 truncated stacks" in graph.header


def test_random_stacks_of_several_programs_keep_their_weights(sonde, folder):
    chance, made, expected = random.Random(1), Builder(), collections.Counter()
    for _ in range(300):
        pid, weight = chance.randint(1, 3), chance.randint(100, 200)
        stack = chance.choices("abc", k=chance.randint(1, 6))
        made.sample(stack, weight=weight, pid=pid, process=f"p{pid}")
        for depth in range(len(stack) + 2):
            expected[";".join([f"p{pid}", *stack][:depth])] += weight
    paths = flame(sonde, made.save(folder / "t.data")).paths()
    assert {path: frame.weight for path, frame in paths.items()} == expected


def test_a_deep_stack_keeps_both_ends(sonde, folder):
    made = Builder().sample(["main", *["ping", "pong"] * 10000, "leaf"], 3).sample("main;other")
    graph = flame(sonde, made.save(folder / "t.data"))
    assert len(graph.paths()) == 303
    assert graph["leaf"].weight == graph["[up to 19,702 more levels]"].weight == 3 * 10**6


def test_a_huge_graph_keeps_its_widest_frames_and_all_the_time(sonde, folder):
    made = Builder().sample("main;wide", weight=10**9).sample("main;tiny", weight=1)
    for number in range(200):
        made.sample(["main", f"f{number}", *["deeper"] * 100], weight=10**6 + number)
    graph = flame(sonde, made.save(folder / "t.data"))
    assert len(graph.frames) == 15000 and "Left out  5,204 frames" in graph.header
    assert graph["main"].weight == 10**9 + 1 + sum(range(10**6, 10**6 + 200))
    assert {"wide", "f199"} <= {f.name for f in graph.frames} - {"tiny"}


def test_exact_counts_traces_and_empty_captures_are_drawn(sonde, folder):
    graph = flame(sonde, exact_captures.calls().save(folder / "calls.data"))
    assert graph["fib"].details == "in app 0.9%, 9 instructions, 5 calls; self 0.9%"
    done = sonde.run("export", "-f", "svg", exact_captures.branches().save(folder / "b.data"))
    assert Flame(done.stdout)["puts"].weight == 20 and "no stacks" in done.stderr
    trace = TraceBuilder()
    trace.call("close", 1, took=3, frames="main")
    graph = flame(sonde, "--weight", "time", trace.save(folder / "trace.data"))
    assert "3.0 ms, 1 call" in graph.paths()["main;close"].details
    assert "nothing to draw" in flame(sonde, Builder().save(folder / "empty.data")).header


def test_hostile_names_stay_text(sonde, folder):
    graph = flame(sonde, hostile_capture(folder / "t.data"))
    assert [graph[shown(name)].weight // 10**6 for name in HOSTILE_NAMES] == list(range(1, 11))
    assert len(list(graph.root.iter(SVG + "script"))) == 1
    forbidden = Builder().sample(["a\uffff"]).save(folder / "t.data")
    assert flame(sonde, forbidden).frames[1].name == r"a\xef\xbf\xbf"


def rect(name):
    return f"frames.find((frame) => frame.name === {name!r}).rect"


def text_of(browser, name):
    return browser.evaluate(f"document.getElementById('{name}').textContent")


def search(browser, query):
    browser.press("Escape", "/", *query)
    return text_of(browser, "matched")


def check_zooming(browser):
    def share(name):
        return browser.box(rect(name))["width"] / browser.box(rect("all"))["width"]

    assert share("heavy") == pytest.approx(0.75, abs=0.01)
    browser.hover(rect("light"))
    assert text_of(browser, "details").startswith("light  in app  25.0%, 25 ms, 25 samples")
    browser.click(rect("light"))
    assert [share(name) for name in ("main", "light", "v::at(int)", "heavy")] == pytest.approx(
        [1, 1, 0.04, 0], abs=0.01)
    assert browser.evaluate(rect("v::at(int)") + ".nextSibling.textContent") == "v::at"
    browser.click("document.getElementById('reset')")
    browser.resize(1000, 600)
    browser.evaluate("new Promise(requestAnimationFrame)")
    assert browser.box(rect("all"))["width"] == pytest.approx(980, abs=1)
    assert share("heavy") == pytest.approx(0.75, abs=0.01)


def test_a_browser_zooms_and_searches(sonde, folder):
    made = Builder().sample("main;heavy;mix;mix", 75).sample("main;light;mix", 24)
    made.sample("main;light;v::at(int)").save(folder / "a.data")
    Builder().sample("main;heavy", 10).sample("main;light", 90).save(folder / "b.data")
    sonde.run("export", "a.data", "-o", "a.svg")
    sonde.run("export", hostile_capture(folder / "h.data"), "-o", "hostile.svg")
    sonde.run("diff", "a.data", "b.data", "-o", "diff.svg")
    with open_browser(folder) as browser:
        browser.visit((folder / "a.svg").as_uri())
        check_zooming(browser)
        for query, share in {"mix": 99, "^l|HEAVY": 25, "at(int)": 1, "at(": 1, "z": 0}.items():
            assert search(browser, query) == f"Matched {share}.0%"

        browser.visit((folder / "hostile.svg").as_uri())
        for name in map(shown, HOSTILE_NAMES):
            browser.hover(rect(name))
            assert text_of(browser, "name") == name
        assert search(browser, "</script>") == "Matched 9.1%"

        browser.visit((folder / "diff.svg").as_uri())
        assert search(browser, "heavy") == "Matched 75.0% of A, 10.0% of B"
