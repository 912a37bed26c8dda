"""The source of scripts, in `annotate` and `archive`: where it is found, and when it is trusted."""

import os
import re
import time

import pytest

from support.capture_format import Builder, members, script
from support.synthetic.script_captures import EVAL, MALLOC, java, javascript

CART = """\
class Cart:
    @cached(
        per="class")
    def total(self):
        t = 0
        for item in self.items:
            t += item.price
        return t

    def other(self):
        pass
"""
SHOP = """\
package com.example;

class Shop {
    static int price(int n,
                     int each) {
        int sum = price(record);
        sum += n * each;
        return sum;
    }
}
"""


def write(path, text):
    """The file is older than any synthetic capture."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (10**9, 10**9))
    return path


def cart(sonde, file, **about):
    total = script("Cart.total", str(file), 7, 2)
    made = Builder(**about).sample([EVAL, total], 6).sample([total, MALLOC], 2)
    made.sample([total._replace(line=6)], 2)
    return made.sample([script("[garbage collector]")], 10).save(sonde.folder / "sonde.data")


def listed(sonde, *words, **options):
    """The warnings, and the lines of the listing with single spaces."""
    head, _, rest = sonde.run("annotate", *words, **options).stdout.partition("\n\n")
    warnings = " ".join(head.partition("Warning")[2].split())
    return warnings, [" ".join(line.split()) for line in rest.splitlines()[2:]]


def test_the_hottest_function_is_listed_whole_with_its_shares_and_no_instructions(sonde):
    cart(sonde, write(sonde.folder / "lib/cart.py", CART))
    warnings, lines = listed(sonde, "--all", env=os.environ | {"LC_ALL": "C"})
    assert (warnings, lines) == ("", [
        "2 @cached(", '3 per="class")', "4 def total(self):", "5 t = 0",
        "2 10.0% 10.0% 6 for item in self.items:", "6 30.0% 40.0% 7 t += item.price",
        "10.0% -> malloc", "8 return t"])
    assert listed(sonde, "--all", "-a", env=os.environ | {"LC_ALL": "C"}) == (
        "a script has no instructions to show", lines)
    assert listed(sonde, "[garbage collector]")[0].startswith("[garbage collector] has no source")
    sonde.run("annotate", "-o", "out")
    [copy] = (sonde.folder / "out").rglob("cart.py")
    assert re.search(r"6 +30.0% +40.0% : +t \+= item.price", copy.read_text())


@pytest.mark.parametrize("root, options", [
    (".", []), ("src", []), ("src/main/java", []), ("core/src/test/java", []),
    ("a/b[1]/src/main/java", ["-d", "a/b[1]"]), ("a/b", ["-d", "a/b"]),
])
def test_java_is_found_below_the_usual_roots_and_starts_at_its_declaration(sonde, root, options):
    write(sonde.folder / root / "com/example/Shop.java", SHOP)
    price = java("com.example.Shop.price", "com/example/Shop.java", 7, 6)
    Builder().sample([price]).save(sonde.folder / "sonde.data")
    warnings, lines = listed(sonde, "price", *options)
    assert (warnings, lines[0], lines[-1]) == ("", "4 static int price(int n,", "9 }")


def test_a_file_in_the_current_folder_is_used_only_if_it_has_the_functions(sonde):
    cart(sonde, "/in/a/container/lib/cart.py")
    write(sonde.folder / "cart.py", "pass\n" * 20)
    assert "/in/a/container/lib/cart.py is missing" in listed(sonde)[0]
    write(sonde.folder / "lib/cart.py", CART)
    assert "6 30.0% 40.0% 7 t += item.price" in listed(sonde)[1]


def test_a_module_is_found_by_its_url_and_a_minified_line_is_cut(sonde):
    path = write(sonde.folder / "my app/a.mjs", "function spin(){" + "x++;" * 10**5 + "}\n")
    Builder().sample([javascript("spin", path.as_uri(), 1, 1)]).save(sonde.folder / "sonde.data")
    warnings, [line] = listed(sonde)
    assert not warnings and "function spin(){x++;" in line and len(line) < 500


def test_a_javascript_constructor_has_the_name_of_its_class(sonde):
    path = write(sonde.folder / "a.js", "class Cart {\n" + "\n" * 5 + "  constructor() {}\n}\n")
    Builder().sample([javascript("Cart", str(path), 7, 7)]).save(sonde.folder / "sonde.data")
    assert listed(sonde) == ("", ["1 100.0% 7 constructor() {}"])


def test_the_function_that_python_makes_of_annotations_is_not_looked_for(sonde):
    path = write(sonde.folder / "a.py", "size: int\n")
    Builder().sample([script("__annotate__", str(path), 1, 1)]).save(sonde.folder / "sonde.data")
    assert listed(sonde) == ("", ["1 100.0% 1 size: int"])


@pytest.mark.parametrize("file", ["node:fs", "<frozen importlib._bootstrap>", "<string>"])
def test_built_in_code_has_line_numbers_and_a_reason(sonde, file):
    cart(sonde, file)
    warnings, lines = listed(sonde)
    assert warnings.startswith(f"{file} has no source file") and "6 30.0% 40.0% 7" in lines
    assert file not in sonde.run("archive", "--list").stdout


@pytest.mark.parametrize("text, is_new, reason", [
    (CART, True, "is newer than the recording"),
    ("import os\n\n" + CART, False, "does not have Cart.total at line 2"),
    ("price = 1\n" * 20, False, "does not have Cart.total at line 2"),
], ids=["newer", "moved", "another"])
def test_a_changed_script_is_shown_only_on_request(sonde, text, is_new, reason):
    path = write(sonde.folder / "cart.py", text)
    if is_new:
        path.touch()
    cart(sonde, path)
    for options in [], ["--allow-newer"]:
        warnings, lines = listed(sonde, *options)
        assert reason in warnings and "rebuild" not in warnings
        assert any("price" in line for line in lines) == bool(options)


def test_only_a_file_that_looks_like_a_script_is_read(sonde):
    secret = write(sonde.folder / "secret", CART)
    (sonde.folder / "link.py").symlink_to(secret)
    for path in secret, sonde.folder / "link.py":
        cart(sonde, path)
        warnings, lines = listed(sonde, "-d", ".")
        assert "does not look like a script" in warnings and "price" not in str(lines)
    write(secret, CART.replace("class Cart:", "#!/usr/bin/env python3"))
    assert "price" in str(listed(sonde)[1])


def packed(sonde, *options, cwd=None):
    archive = sonde.folder / "sonde.archive"
    sonde.run("archive", "-o", archive, sonde.folder / "sonde.data", *options,
              cwd=cwd or sonde.folder)
    [member] = [data for name, data in members(archive).items() if name.startswith("source")]
    return member


def test_an_archive_takes_the_scripts_of_a_strangers_capture_only_from_a_named_folder(sonde):
    path = write(sonde.folder / "lib/cart.py", CART)
    cart(sonde, path)
    assert "the capture may come from elsewhere" in packed(sonde)
    assert packed(sonde, "-d", "lib") == CART.encode()
    path.unlink()
    assert "6 30.0% 40.0% 7 t += item.price" in listed(sonde, "sonde.archive")[1]


def test_an_archive_takes_the_public_and_nearby_scripts_of_a_capture_from_this_boot(sonde):
    path = write(sonde.folder / "lib/cart.py", CART)
    cart(sonde, path, clocks=(time.monotonic_ns(), time.time_ns()))
    (sonde.folder / "other").mkdir()
    path.chmod(0o600)
    assert packed(sonde) == CART.encode()
    assert "it is private" in packed(sonde, cwd=sonde.folder / "other")
