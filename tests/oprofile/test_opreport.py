"""opreport's text layouts."""

import collections
import random
import re

import pytest

from support.capture_format import TRUNCATED, Code
from support.synthetic.hostile_names import HOSTILE_NAMES
from support.synthetic.oprofile_sessions import CYCLES, DEMO, LIBU, MISSES, Slice, demo_slice, tool

RULE = "-" * 79


def table(sonde, *args):
    """The lines after those about the CPU and the events."""
    lines = tool(sonde, "opreport", *args).stdout.splitlines()
    return [line for line in lines if not line.startswith(("CPU: ", "Counted "))]


def rows(sonde, *args):
    return [line.split() for line in tool(sonde, "opreport", "-n", *args).stdout.splitlines()]


def blocks(sonde, *args):
    """For each symbol of the call graph: its callers, and its callees with itself."""
    found = {}
    for block in tool(sonde, "opreport", "-cn", *args).stdout.split(RULE + "\n")[1:-1]:
        sides = [{}]
        for line in block.splitlines():
            count, *_, name = line.replace(" [self]", "[self]").split()
            if line.startswith(" "):
                sides[-1][name] = int(count)
            else:
                found[name] = sides = [*sides, {}]
    return found


def test_images_nest_under_their_program(sonde):
    demo_slice().into(sonde)
    result = tool(sonde, "opreport")
    assert result.stderr == f"Using {sonde.folder}/oprofile_data/samples/ for samples directory.\n"
    cpu, event, *lines = result.stdout.splitlines()
    assert cpu == "CPU: AMD64 generic, speed 2400 MHz (estimated)"
    assert re.fullmatch(r"Counted CPU_CLK_UNHALTED events \(.*\) with .* count 100000", event)
    titles = ["CPU_CLK_UNHALT...|", "  samples|      %|", "------------------"]
    nested = [*titles, "      700 70.0000 demo", "      300 30.0000 libu.so"]
    assert lines == [*titles, "     1000 100.000 demo", *("\t" + line for line in nested)]


def test_images_stand_alone_unless_they_were_separated(sonde):
    demo_slice(events=["TIMER"], separate="").into(sonde)
    assert table(sonde) == ["Profiling through timer interrupt", "          TIMER:0|",
                            "  samples|      %|", "------------------",
                            "      700 70.0000 demo", "      300 30.0000 libu.so"]
    assert rows(sonde, "-fr") == [["300", "30.0000", LIBU], ["700", "70.0000", DEMO]]


def test_nested_shares_and_thresholds(sonde):
    demo_slice().ran([Code("fill", LIBU)], 3000, pid=11, program="/bin/other").into(sonde)
    assert rows(sonde, "-%", "-t", 10, "-s", "image") == [
        ["1000", "25.0000", "demo"], ["700", "17.5000", "demo"],
        ["3000", "75.0000", "other"], ["3000", "75.0000", "libu.so"]]
    assert rows(sonde, "-m", "lib") == [["3300", "82.5000", "libu.so"], ["700", "17.5000", "demo"]]
    assert rows(sonde, "-x") == [["700", "100.000", "demo"]]
    assert table(sonde, "-l", "-t", 15) == [
        "samples  %        image name               app name                 symbol name",
        "3000     75.0000  libu.so                  other                    fill",
        "600      15.0000  demo                     demo                     mix"]


def test_symbols_and_addresses(sonde):
    demo_slice().into(sonde)
    assert table(sonde, "-dg", "-t", 20) == [
        "vma      samples  %        linenr info                 image name               "
        "symbol name",
        "00001139 600      60.0000  demo.c:4                    demo                     mix",
        "  00001149 450      75.0000  demo.c:6",
        "  0000115b 150      25.0000  demo.c:6",
        "000010f9 300      30.0000  (no location information)   libu.so                  fill",
        "  000010f9 300      100.000  (no location information)"]
    assert table(sonde, "-law", "-e", "fill") == [
        "vma      samples  cum. samples  %        cum. %     symbol name",
        "00001139 600      600           85.7143  85.7143    mix",
        "00001180 100      700           14.2857  100.000    scan"]
    assert rows(sonde, "-d", "-%", "-i", "mix,fill")[1] == ["00001149", "450", "50.0000"]


@pytest.mark.parametrize("flags, names", [
    ("-r", "scan fill mix"), ("-s symbol", "fill mix scan"), ("-s vma -r", "scan mix fill"),
    ("-s image", "mix scan fill"), ("-s app-name,debug", "fill mix scan")])
def test_sorting(sonde, flags, names):
    demo_slice().into(sonde)
    assert [row[-1] for row in rows(sonde, "-l", *flags.split())] == names.split()


def test_tiny_shares_and_wide_values(sonde):
    long = Code("rare", "/lib/" + "x" * 30, 2**40)
    Slice().ran("main", 2 * 10**9).ran([long]).into(sonde)
    assert table(sonde, "-lwn") == [
        "0000000000001000 2000000000 100.000  demo                     main",
        f"0000010000000000 1        5.0e-08  {'x' * 30} rare"]


def test_inlined_code_counts_towards_its_real_function(sonde):
    inlined = Code("helper", file="/src/helper.h", declared=1, line=3)
    mix = Code("mix", DEMO, 0x1000, 4, "/src/demo.c", 4, 6, (inlined,))
    Slice().ran(["main", mix], 5).into(sonde)
    assert rows(sonde, "-dgf") == [["00001000", "5", "100.000", "/src/demo.c:4", "mix"],
                                   ["00001004", "5", "100.000", "/src/helper.h:3"]]
    assert blocks(sonde)["mix"] == [{"main": 5}, {"mix[self]": 5}]


def test_nameless_code_is_one_row_and_same_named_functions_are_two(sonde):
    made = Slice().ran([Code(None, "/bin/cat", 0x1000)], 4).ran([Code(None, "/bin/cat", 0x2000)], 2)
    for count, file in enumerate(["a.c", "b.c"], 1):
        made.ran([Code("init", DEMO, count * 64, file=file, declared=1)], count)
    made.ran([Code("hot", "[jit]")], 3).into(sonde)
    assert [(row[0], *row[2:]) for row in rows(sonde, "-l")] == [
        ("6", "cat", "/bin/cat"), ("3", "[jit]", "hot"), ("2", "demo", "init"),
        ("1", "demo", "init")]


def test_call_graph(sonde):
    demo_slice().into(sonde)
    assert table(sonde, "-cl", "-i", "scan,mix")[6:] == [
        "  1000     100.000  demo                     main",
        "100      14.2857  demo                     scan",
        "  600      60.0000  demo                     mix",
        "  300      30.0000  libu.so                  fill",
        "  100      10.0000  demo                     scan [self]",
        RULE]
    assert table(sonde, "-cn", "-i", "main") == [
        RULE, "0              0  main", "  1000     100.000  scan",
        "  0              0  main [self]", RULE]


def test_a_truncated_stack_gets_no_caller(sonde):
    Slice().ran("main;work", 3).ran("work", 4, root=TRUNCATED).into(sonde)
    assert blocks(sonde) == {"work": [{"main": 3}, {"work[self]": 7}],
                             "main": [{}, {"work": 3, "main[self]": 0}]}
    assert "4 truncated stacks" in tool(sonde, "opreport").stderr


def test_arcs_agree_with_a_model(sonde):
    """With recursion, and with slices whose depths differ."""
    rng, arcs, own = random.Random(9), collections.Counter(), collections.Counter()
    for depth in (0, 1, 3):
        made = Slice(CALLGRAPH=depth)
        for _ in range(150):
            stack, count = rng.choices("abcdefg", k=rng.randint(1, 9)), rng.randint(1, 50)
            made.ran(stack, count, tid=rng.randint(10, 12))
            own[stack[-1]] += count
            seen = stack[-depth - 1:] if depth else stack
            arcs.update(dict.fromkeys(zip(seen, seen[1:]), count))
        made.into(sonde)
    assert blocks(sonde) == {
        name: [{a: n for (a, b), n in arcs.items() if b == name},
               {b: n for (a, b), n in arcs.items() if a == name} | {name + "[self]": own[name]}]
        for name in own}


def test_a_column_for_each_event(sonde):
    Slice([CYCLES, MISSES]).ran("a", 3).ran("b", 1).ran("b", 5, event=1).into(sonde)
    Slice([MISSES]).ran("c", 15).into(sonde)
    assert re.findall(r"Counted (\w+)", tool(sonde, "opreport").stdout) == [
        "CPU_CLK_UNHALTED", "LLC_MISSES"]
    assert table(sonde) == ["CPU_CLK_UNHALT...|  LLC_MISSES:6000|", "  samples|      %|" * 2,
                            "-" * 36, "        4 100.000        20 100.000 demo"]
    assert table(sonde, "-l") == ["samples  %        samples  %        symbol name",
                                  "3        75.0000  0              0  a",
                                  "1        25.0000  5        25.0000  b",
                                  "0              0  15       75.0000  c"]


def test_unit_masks_can_be_merged(sonde):
    Slice(["L2_RQSTS:6000:0x7f:1:1"]).ran("a", 3).into(sonde)
    Slice(["L2_RQSTS:6000:0x4f:1:1"]).ran("a", 4).into(sonde)
    assert rows(sonde, "-l") == [["3", "100.000", "4", "100.000", "a"]]
    assert rows(sonde, "-l", "-m", "unitmask") == [["7", "100.000", "a"]]
    assert rows(sonde, "-l", "unit-mask:0x4f") == [["4", "100.000", "a"]]


def test_threads_or_cpus_but_not_both(sonde):
    made = Slice(separate="lib,thread,cpu").ran("a", 1, tid=42, cpu=1).ran("a", 2, tid=41)
    made.ran("a", 4, pid=50, cpu=1).into(sonde)
    refusal = tool(sonde, "opreport", status=1)
    assert not refusal.stdout
    assert ("opreport error: Already displaying results for parameter tid with values: 41 42 50;"
            " cpu varies too, so use --merge=cpu") in refusal.stderr
    assert table(sonde, "-m", "tgid")[:3] == [
        "Samples on CPU 0", "Samples on CPU 1", "            cpu:0|            cpu:1|"]
    lines = table(sonde, "--merge=cpu")
    assert lines[0] == "Processes with a thread ID of 41"
    assert lines[3].split() == ["tid:41|", "tid:42|", "tid:50|"]
    assert lines[-1].split()[::2] == ["2", "1", "4", "demo"]
    assert rows(sonde, "-m", "tid,cpu")[0][::2] == ["3", "4", "demo"]
    assert rows(sonde, "-m", "all") == [["7", "100.000", "demo"]]


def test_a_difference(sonde):
    demo_slice(800, 150, 0).ran("main", 50).into(sonde, "old")
    demo_slice().into(sonde)
    assert table(sonde, "-l", "{", "session:old", "}", "{", "}") == [
        "samples  %        diff %    image name               symbol name",
        "600      60.0000  -25.0000  demo                     mix",
        "300      30.0000  +100.0000 libu.so                  fill",
        "100      10.0000  +++       demo                     scan",
        "50       ---      ---       demo                     main"]
    assert rows(sonde, "-l", "-i", "scan", "{", "session:old", "}", "{}") == [
        ["100", "100.000", "+++", "scan"]]
    Slice([MISSES]).ran("main").into(sonde, "misses")
    refusal = tool(sonde, "opreport", "-l", "{", "session:misses", "}", "{}", status=1)
    assert "not comparable" in refusal.stderr


def test_builds_in_two_folders_can_be_compared(sonde):
    made = Slice().ran("a", 1, program="/v1/demo").ran("b", 1, program="/v1/demo")
    made.ran("a", 3, pid=11, program="/v2/demo").ran("b", 1, pid=11, program="/v2/demo").into(sonde)
    assert rows(sonde, "-l", "{", "/v1/demo", "}", "{", "/v2/demo", "}") == [
        ["3", "75.0000", "+50.0000", "a"], ["1", "25.0000", "-50.0000", "b"]]


def test_demangling(sonde):
    mangled = "_Z1gRSt6vectorIiSaIiEEi"
    Slice().ran(mangled).ran("main").into(sonde)
    for how, name in [("none", mangled), ("smart", "g(vector<int>&, int)"),
                      ("normal", "g(std::vector<int, std::allocator<int> >&, int)")]:
        assert table(sonde, "-ln", "-D", how, "-i", name) == ["1        100.000  " + name]


def test_hostile_names_stay_text(sonde):
    made = Slice()
    for name in HOSTILE_NAMES:
        path = "/opt/" + name.replace("/", "")
        made.ran([Code(name, path, file=name, declared=1, line=2)], program=path)
    made.into(sonde)
    for flags, lines in [("-nf", 1), ("-ndgf", 2)]:
        text = tool(sonde, "opreport", flags).stdout
        assert text.replace("\n", "").isprintable() and r"bad\xffbyte" in text
        assert text.count("\n") == lines * len(HOSTILE_NAMES)


@pytest.mark.parametrize("flags, message", [
    ("-g", "--debug-info is meaningless without --symbols"),
    ("-i mix", "--include-symbols is meaningless without --symbols"),
    ("-l -%", "--global-percent is meaningless"),
    ("-cd", "--callgraph is incompatible with --details"),
    ("-Xa", "--xml is incompatible with --accumulated"),
    ("-c {} {}", "differential profiles are incompatible"),
    ("{} {}", "differential profiles are meaningless without --symbols"),
    ("-s size", "app-name"), ("-m core", "unitmask"), ("-t 101", "--threshold"),
    ("tid:me", "tid: takes numbers")])
def test_bad_usage(sonde, flags, message):
    result = tool(sonde, "opreport", *flags.split(), status=1)
    assert result.stderr.startswith("opreport error: ") and message in result.stderr


def test_output_file(sonde):
    path = demo_slice().into(sonde)
    recorded = path.read_bytes()
    assert not tool(sonde, "opreport", "-l", "--output-file=~/out").stdout
    assert (sonde.folder / "out").read_text() == tool(sonde, "opreport", "-l").stdout
    assert "will not overwrite" in tool(sonde, "opreport", "-o", path, status=1).stderr
    assert path.read_bytes() == recorded
