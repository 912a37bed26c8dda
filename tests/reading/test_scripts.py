"""Functions in Python, Java, JavaScript and Go, in `report`, `info`, `sql` and `diff`."""

import json
import os
import re

import pytest

from support.capture_format import Builder, script
from support.harness import Capture
from support.synthetic.hostile_names import HOSTILE_NAMES
from support.synthetic.script_captures import every_language, go, java, javascript, namesakes


def table(sonde, *options, width=80):
    """The rows of a report without their shares, below their headings."""
    text = sonde.run("report", *options, env=os.environ | {"COLUMNS": str(width), "LC_ALL": "C"})
    return [line[17:].split() for line in text.stdout.split("\n\n")[1].splitlines()]


def test_a_table_has_the_file_of_each_function(sonde):
    namesakes().save(sonde.folder / "sonde.data")
    assert table(sonde) == [
        ["Function", "File"], ["(anonymous)", "web.js:20"], ["(anonymous)", "web.js:10"],
        ["Cart.total", "cart.py"], ["<module>", "vendor/shop/__init__.py"],
        ["<module>", "srv/shop/__init__.py"], ["<module>", "app.py"]]
    assert table(sonde, "--by", "line")[4] == ["vendor/shop/__init__.py:2", "<module>", "[python]"]
    assert table(sonde, "--by", "address")[3] == ["cart.py:7", "Cart.total", "[python]"]


@pytest.mark.parametrize("words, count", [
    (["--function", "<module>"], 10), (["--function", "<module> (srv/shop/__init__.py)"], 2),
    (["--function", "(anonymous) (web.js:10)"], 5), (["--function", "(anonymous) (web.js)"], 11),
    (["--function", "total"], 4), (["--function", "Cart.*"], 4), (["--image", "python"], 10),
    (["--image", "__init__.py"], 5), (["--image", "*/vendor/*"], 3),
])
def test_filters_name_functions_and_files(sonde, words, count):
    capture = Capture(sonde, namesakes().save(sonde.folder / "sonde.data"))
    assert capture.report(*words)["selected_samples"] == count


def test_a_mistyped_file_gets_a_suggestion(sonde):
    namesakes().save(sonde.folder / "sonde.data")
    assert "mean 'cart.py'" in sonde.run("report", "--image", "card.py", status=1).stderr


def test_names_are_not_demangled_and_lose_only_their_scopes(sonde):
    made = Builder().sample([java("com.example.shop.pricing.rules.Basket.price", "B.java")], 4)
    made.sample([javascript("_ZN1A1fEv", "a.js")], 3)
    made.sample([go("github.com/example/shop/internal/cart.(*Cart).Total")], 2)
    made.sample([javascript("route<GET>(/a/very/long/path/to/some/thing)", "a.js")], 1)
    made.save(sonde.folder / "sonde.data")
    assert [row[0] for row in table(sonde, width=48)[1:]] == [
        "..rules.Basket.price", "_ZN1A1fEv", "..cart.(*Cart).Total", "..path/to/some/thing)"]


def test_rows_and_info_have_the_languages(sonde):
    capture = Capture(sonde, every_language(sonde.folder / "sonde.data"))
    expected = ["python", "java", "javascript", "go", "ruby"]
    for by in "symbol", "line", "address":
        rows = sorted(capture.report("--by", by)["rows"], key=lambda row: row["symbol"])
        assert [row["language"] for row in rows] == expected + [None] * 5
    assert [row["address"] is None for row in rows[:5]] == [True, True, True, False, True]
    assert {row["image"]: row["language"] for row in capture.report("--by", "image")["rows"]
            if row["language"]} == {f"[{name}]": name for name in expected if name != "go"}
    assert sorted(each["language"] for each in capture.info()["languages"]) == sorted(expected)
    for view in "function_details", "lines", "locations", "code":
        query = f"SELECT language FROM {view} WHERE language NOT NULL ORDER BY symbol"
        assert sonde.run("sql", "--format", "csv", query).stdout.split()[1:] == expected


def test_info_counts_unknown_frames_in_each_sample(sonde):
    made = Builder().sample([script("main"), script("main")], 7).sample("native", 2)
    made.sample([script("main"), script("[unknown]")], 1)
    capture = Capture(sonde, made.save(sonde.folder / "sonde.data"))
    assert capture.info()["languages"] == [
        dict(language="python", samples=8, frames=16, unknown_frames=1, unknown_percent=6.25)]
    assert "python, in 80.0% of the stacks; 6.2% of its frames" in sonde.run("info").stdout


def changes(sonde, before, after):
    paths = before.save(sonde.folder / "a.data"), after.save(sonde.folder / "b.data")
    rows = json.loads(sonde.run("diff", "--format", "json", *paths).stdout)["rows"]
    return {(row["symbol"], row["file"], row["language"]): (row["self_samples_a"],
                                                            row["self_samples_b"]) for row in rows}


def test_diff_matches_functions_whose_lines_and_checkout_have_moved(sonde):
    assert changes(sonde, namesakes("/old/v1"), namesakes("/new", shift=10, cart=40)) == {
        ("Cart.total", "cart.py", "python"): (4, 40),
        ("<module>", "app.py", "python"): (1, 1),
        ("<module>", "new/shop/__init__.py", "python"): (2, 2),
        ("<module>", "vendor/shop/__init__.py", "python"): (3, 3),
        ("(anonymous)", "web.js", "javascript"): (11, 11)}
    text = sonde.run("diff", "--wide", "a.data", "b.data").stdout
    assert re.search(r"Cart\.total +cart\.py", text)


def test_diff_keeps_other_files_and_suffixes_apart_but_not_the_addresses_of_lambdas(sonde):
    def made(file, number):
        both = Builder().sample([script("main", file)], 2).sample([script("Page.cold")], 3)
        both.sample([go("github.com/0xbad/x.F")], 5)
        return both.sample([java(f"Shop$$Lambda${number}/0x0007f{number}.apply")], 4)

    assert changes(sonde, made("/a/one.py", 14), made("/a/two.py", 15)) == {
        ("main", "one.py", "python"): (2, 0), ("main", "two.py", "python"): (0, 2),
        ("github.com/0xbad/x.F", None, "go"): (5, 5),
        ("Page.cold", None, "python"): (3, 3), ("Shop$$Lambda.apply", None, "java"): (4, 4)}


@pytest.mark.parametrize("words", [
    ["report", "--all"], ["report", "--by", "line"], ["report", "--by", "address"], ["info"],
    ["report", "--tree"], ["annotate", "*"], ["diff", "--all", "sonde.data", "sonde.data"],
    ["archive", "--list"], ["export", "--format", "svg"], ["export", "--format", "callgrind"],
])
def test_names_files_and_languages_are_escaped(sonde, words):
    made = Builder()
    for name in HOSTILE_NAMES:
        made.sample([script("main", "/a.py"), script("main", f"/{name}.py", 2, 1)])
        made.sample([script(name, f"<{name}>", 2, 1, language=name)])
    made.save(sonde.folder / "sonde.data")
    text = sonde.run(*words).stdout
    assert "\\x1b" in text and "\x1b" not in text and "two\nlines" not in text
