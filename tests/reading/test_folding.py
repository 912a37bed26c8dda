"""A runtime's own frames are folded into the script frames around them, unless --frames all."""

import pytest

from support.capture_format import Builder, Code, script
from support.harness import Capture
from support.synthetic.script_captures import EVAL, MALLOC, interpreter

FOLDED = {
    "start;<module>;Cart.total": 5,
    "start;<module>;Cart.total;malloc": 2,
    "start;<module>;[garbage collector]": 1,
    "start;Py_Main;Py_Initialize": 3,
}


def mixed():
    start = Code("start", "/lib/libc.so.6")
    outer = [start, interpreter("Py_Main"), EVAL, script("<module>", "/app/shop.py", 9, 1)]
    total = [*outer, EVAL, script("Cart.total", "/app/cart.py", 7, 5)]
    made = Builder().sample(total, 1).sample([*total, interpreter("PyNumber_Add")], 4)
    made.sample([*total, interpreter("PyMem_Malloc"), MALLOC], 2)
    made.sample([*outer, script("[garbage collector]"), interpreter("gc_collect")], 1)
    return made.sample([start, interpreter("Py_Main"), interpreter("Py_Initialize")], 3)


def stacks(sonde, *options):
    lines = sonde.run("export", *options).stdout.splitlines()
    return {line.rpartition(" ")[0].partition(";")[2]: int(line.split()[-1]) for line in lines}


def test_only_stacks_with_script_frames_lose_the_runtimes(sonde):
    path = mixed().save(sonde.folder / "sonde.data")
    assert stacks(sonde) == stacks(sonde, "--frames", "folded") == FOLDED
    assert stacks(sonde, path, path) == {stack: 2 * count for stack, count in FOLDED.items()}
    whole = stacks(sonde, "--frames", "all")
    assert whole[f"start;Py_Main;{EVAL.name};<module>;{EVAL.name};Cart.total;PyNumber_Add"] == 4
    assert len(whole) == 5


def test_a_runtimes_stub_is_folded_and_does_not_count_as_a_script(sonde):
    stub = script("call_stub", language="java")._replace(is_runtime=True)
    made = Builder().sample([interpreter("JavaMain"), stub], 2)
    made.sample([interpreter("JavaMain"), stub, script("Shop.main", language="java"), stub], 3)
    made.save(sonde.folder / "sonde.data")
    assert stacks(sonde) == {"JavaMain;call_stub": 2, "Shop.main": 3}


def test_the_real_function_decides_for_all_that_is_inlined_into_it(sonde):
    inlined = interpreter("PyList_Append")._replace(inlined=(Code("memcpy"),))
    Builder().sample([script("main"), inlined]).save(sonde.folder / "sonde.data")
    assert stacks(sonde) == {"main": 1}


def test_self_and_filters_see_the_folded_stacks(sonde):
    capture = Capture(sonde, mixed().save(sonde.folder / "sonde.data"))
    rows = {row["symbol"]: row["self"] for row in capture.report("--all")["rows"]}
    assert rows["Cart.total"] == 5 and EVAL.name not in rows
    assert capture.report("--image", "[[]python]")["selected_samples"] == 6
    assert capture.report("--function", "Py_Main")["selected_samples"] == 3
    assert capture.report("--function", "Py_Main", "--frames", "all")["selected_samples"] == 11


@pytest.mark.parametrize("form", ["speedscope", "firefox", "perfetto", "sysprof", "perf-script"])
def test_timelines_are_folded(sonde, form):
    mixed().save(sonde.folder / "sonde.data")
    for options, is_shown in [((), False), (("--frames", "all"), True)]:
        sonde.run("export", "--format", form, "-o", "out", *options)
        data = (sonde.folder / "out").read_bytes()
        assert (b"PyNumber_Add" in data) == is_shown and b"Py_Initialize" in data
