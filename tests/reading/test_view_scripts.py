"""Scripts in the page of `sonde view`, in a real browser."""

import itertools
import math
import os

from support.capture_format import Builder, script
from support.synthetic.script_captures import every_language, namesakes

LEGEND = ["Python", "Java", "JavaScript", "Go", "script", "runtime", "program", "library", "kernel",
          "generated"]


def chroma(colour):
    """A colour without its lightness."""
    return [part - sum(colour) / 3 for part in colour]


def test_each_language_has_the_colour_of_its_legend_in_light_and_dark(view, sonde):
    every_language(sonde.folder / "sonde.data")
    page, lightness = view(), []
    for _ in range(2):
        legend = dict(page.browser.evaluate(r"""[...document.querySelectorAll(".legend .name")].map(
            e => [e.textContent,
                  getComputedStyle(e, "::before").backgroundColor.match(/\d+/g).map(Number)])"""))
        assert list(legend) == LEGEND
        frames = [page.colour_at(0.05 + index / 10, 1) for index in range(10)]
        assert min(math.dist(*pair) for pair in itertools.combinations(frames, 2)) > 12
        for name, colour in zip(LEGEND[:4], frames):
            nearest = max(legend, key=lambda key: sum(
                a * b for a, b in zip(chroma(legend[key]), chroma(colour))
            ) / math.hypot(*chroma(legend[key])))
            assert nearest == name
        lightness.append(sum(frames[0]))
        page.browser.press("t")
        page.settle()
    assert abs(lightness[0] - lightness[1]) > 150


def test_only_a_dotted_name_loses_what_precedes_a_dot_in_a_narrow_frame(view, sonde):
    made = Builder().sample([script("Shop" * 30 + ".total")]).sample(["send" * 30 + ".isra.0"])
    made.sample("wide", 8).save(sonde.folder / "sonde.data")
    page = view()
    page.browser.evaluate(
        "window.drawn = []; CanvasRenderingContext2D.prototype.fillText = t => drawn.push(t); 0")
    page.browser.press("t")
    page.settle()
    assert {"total", "sends"} <= {label[:5] for label in page.browser.evaluate("drawn")}


def test_functions_have_their_files_also_in_a_difference(view, sonde):
    before = namesakes("/old", cart=400).save(sonde.folder / "a.data")
    page = view(before, namesakes().save(sonde.folder / "b.data"), state="view=flame")
    assert [row[3:] for row in page.rows("Functions")][1:4] == [
        ["(anonymous) [web.js:10]", "web.js"], ["Cart.total", "cart.py"],
        ["<module> [vendor/shop/__init__.py]", "vendor/shop/__init__.py"]]
    page.click("[role=tab]", "Difference")
    assert "<module> [app.py]" in page.text("main")


def test_the_source_view_has_a_scripts_lines_and_no_assembly(view, sonde):
    path = sonde.folder / "app.py"
    path.write_text("def spin():\n    while '</script>':\n        pass\n")
    os.utime(path, (10**9, 10**9))
    spin = script("spin", str(path), 2, 1)
    Builder().sample([spin], 3).sample([spin._replace(line=3)]).save(sonde.folder / "sonde.data")
    page = view("-d", ".")
    page.click("[role=tab]", "Source")
    assert page.rows("Source")[1:] == [
        ["", "", "1", "def spin():"], ["75.0%", "75.0%", "2", "    while '</script>':"],
        ["25.0%", "25.0%", "3", "        pass"]]
    assert page.rows("Assembly") == []
    page = view()
    page.click("[role=tab]", "Source")
    assert "may come from elsewhere" in page.text("main") and "while" not in page.text("main")
