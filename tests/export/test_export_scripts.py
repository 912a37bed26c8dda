"""Script frames in each export, as its real consumer reads it."""

import re

from support.capture_format import Builder, script
from support.readers import callgrind, firefox, perf_script, pprof, speedscope
from support.readers.flame_graph import Flame
from support.synthetic.script_captures import every_language, namesakes
from support.tools.browser import open_browser

SELF = {"<module> (app.py)": 1, "<module> (srv/shop/__init__.py)": 2, "Cart.total": 4,
        "<module> (vendor/shop/__init__.py)": 3, "(anonymous) (web.js:10)": 5,
        "(anonymous) (web.js:20)": 6}


def test_pprof_keeps_the_names_and_has_the_lines(sonde):
    namesakes().save(sonde.folder / "sonde.data")
    pprof.export(sonde)
    assert pprof.top(sonde, "-sample_index=samples") == SELF
    by_line = pprof.top(sonde, "-sample_index=samples", "-lines")
    assert by_line["Cart.total /srv/shop/cart.py:7"] == 4


def test_pprof_does_not_take_a_lone_module_for_template_arguments(sonde):
    Builder().sample([script("<module>", "/a.py"), script("f.<locals>.g", "/a.py")]).save(
        sonde.folder / "sonde.data")
    pprof.export(sonde)
    assert set(pprof.top(sonde, column="cum")) == {"<module>", "f.<locals>.g"}


def test_callgrind_has_files_and_lines(sonde):
    namesakes().save(sonde.folder / "sonde.data")
    assert re.search(r"fn=\(\d+\)( Cart.total)?\n0x0 7 4\n", callgrind.exported(sonde))
    found = callgrind.annotated(sonde)
    assert {name.partition(":")[2].partition(" [[")[0]: n for name, n in found.items()} == SELF
    assert "/srv/shop/cart.py:Cart.total [[python]]" in found


def test_formats_without_lines_tell_namesakes_apart(sonde, sysprof):
    namesakes().save(sonde.folder / "sonde.data")
    assert all(name in str(sysprof()) for name in SELF)
    sonde.run("export", "-o", "out.pftrace")
    assert all(name.encode() in (sonde.folder / "out.pftrace").read_bytes() for name in SELF)
    frames = speedscope.export(sonde)["shared"]["frames"]
    assert {"name": "(anonymous)", "file": "/srv/web.js", "line": 20} in frames and len(frames) == 6
    names = {sample.frames[-1].name for sample in perf_script.parse(perf_script.exported(sonde))}
    assert names == {"<module>", "Cart.total", "{anonymous}"}


def test_firefox_has_a_category_for_each_language_and_can_show_only_scripts(sonde):
    every_language(sonde.folder / "sonde.data")
    profile = firefox.export(sonde)
    categories = sorted((firefox.name_of(profile, frame), profile["meta"]["categories"][at]["name"])
                        for frame, at in enumerate(profile["shared"]["frameTable"]["category"]))
    assert [name for _, name in categories] == [
        "Python", "Java", "JavaScript", "Go", "Script", "Runtime", "Program", "Library", "Kernel",
        "Generated"]
    scripts = [firefox.name_of(profile, frame)
               for frame, is_js in enumerate(profile["shared"]["funcTable"]["isJS"]) if is_js]
    assert sorted(scripts) == ["a_python", "b.Java.run", "c_javascript", "e_ruby"]
    assert not profile["meta"]["usesOnlyOneStackType"]
    [found] = map(firefox.totals, firefox.ask_viewer(sonde, "thread functions"))
    assert found == {name: 10 for name, _ in categories}


def test_a_flame_graph_has_a_colour_and_a_legend_for_each_language_in_light_and_dark(sonde):
    every_language(sonde.folder / "sonde.data")
    sonde.run("export", "-o", "out.svg")
    graph = Flame((sonde.folder / "out.svg").read_text())
    assert [frame.tone for frame in sorted(graph.frames) if frame.name != "all"] == [
        "python", "java", "javascript", "go", "script", "runtime", "program", "library", "kernel",
        "generated"]
    assert {"Python", "Java", "JavaScript", "Go", "runtime"} <= set(graph.header.splitlines())
    assert graph["a_python"].details.startswith("in app.py ")
    with open_browser(sonde.folder) as browser:
        browser.visit((sonde.folder / "out.svg").as_uri())

        def fills(selector):
            return browser.evaluate(
                f"[...document.querySelectorAll('{selector}')].map(e => getComputedStyle(e).fill)")

        assert len(set(fills("#frames rect"))) == 11
        assert set(fills("#frames rect")) == set(fills("#header rect"))
        light = fills("#paper")[0], fills("#header text")[0]
        browser.call("Emulation.setEmulatedMedia",
                     features=[{"name": "prefers-color-scheme", "value": "dark"}])
        dark = fills("#paper")[0], fills("#header text")[0]
    assert [[int(re.search(r"\d+", fill)[0]) > 128 for fill in pair] for pair in (light, dark)] == [
        [True, False], [False, True]]
