"""`sonde report`, on captures whose every figure is known."""

import csv
import io
import json
import os
import pty
import re
import textwrap

import pytest

from support.capture_format import KERNEL_ONLY, TRUNCATED, Builder, Code
from support.harness import Capture

LIBC = "/opt/demo/libc.so"
COPY = Code("copy", LIBC)
ENVIRONMENT = {"LC_ALL": "C"}


def usual():
    """100 samples, a millisecond apart, in two processes and three threads."""
    return (
        Builder()
        .sample("main;parse;lex", 30)
        .sample("main;parse", 10, cpu=1)
        .sample("main;run;run;run;lex", 35, tid=11, comm="worker", cpu=1)
        .sample(["main", "run", COPY], 20, pid=20, process="child")
        .sample("lex", 5, root=TRUNCATED, pid=20, process="child")
    )


@pytest.fixture
def capture(sonde):
    return save(sonde, usual())


def save(sonde, made, **end):
    return Capture(sonde, made.save(sonde.folder / "sonde.data", **end))


def text(capture, *options, **variables):
    return capture.sonde.run("report", *options, env=os.environ | ENVIRONMENT | variables).stdout


def table(capture, *options, **variables):
    """The text between the header and any hints."""
    return text(capture, *options, **variables).split("\n\n")[1].rstrip("\n")


def block(lines):
    """Text whose left edge is marked with a colon."""
    return re.sub(r"(?m)^:", "", textwrap.dedent(lines).strip("\n"))


def rows(capture, keys, *options):
    return [tuple(row[key] for key in keys.split()) for row in capture.report(*options)["rows"]]


def test_default_screen(capture):
    assert text(capture) == block("""
        :Command   ./app --fast
        :Measured  100 samples of cpu-clock at 1000 Hz in 100 ms (perf engine)
        :Missed    5 truncated stacks (5.0%)
        :
        :   Self   Total  Function  Image
        :  70.0%   70.0%  lex       app
        :  20.0%   20.0%  copy      libc.so
        :  10.0%   40.0%  parse     app
        :      -   95.0%  main      app
        :      -   55.0%  run       app
    """) + "\n"


def test_tree(capture):
    assert table(capture, "--tree") == block("""
        :   Self   Total  Function       Image
        :      -   95.0%  |-main         app
        :      -   55.0%  | |-run        app
        :  35.0%   35.0%  | | |-lex      app
        :  20.0%   20.0%  | | `-copy     libc.so
        :  10.0%   40.0%  | `-parse      app
        :  30.0%   30.0%  |   lex        app
        :      -    5.0%  `-[truncated]
        :   5.0%    5.0%    lex          app
    """)


def test_callers(capture):
    assert "Selected  70 samples (70.0% of all)" in text(capture, "--callers", "lex")
    assert table(capture, "--callers", "lex") == block("""
        :   Self   Total  Function       Image
        : 100.0%  100.0%  lex            app
        :  50.0%   50.0%  |-run          app
        :  50.0%   50.0%  | main         app
        :  42.9%   42.9%  |-parse        app
        :  42.9%   42.9%  | main         app
        :   7.1%    7.1%  `-[truncated]
    """)


def test_callers_that_repeat_are_shown_once(sonde):
    made = Builder().sample("start;main;run;a;f", 5).sample("start;main;run;b;f", 3)
    capture = save(sonde, made.sample("clone;thread;run;c;f", 2))
    assert table(capture, "--callers", "f") == block("""
        :   Self   Total  Function          Image
        : 100.0%  100.0%  f                 app
        :  50.0%   50.0%  |-a               app
        :  50.0%   50.0%  | run             app
        :  50.0%   50.0%  | main            app
        :  50.0%   50.0%  | start           app
        :  30.0%   30.0%  |-b               app
        :  30.0%   30.0%  | run (as above)  app
        :  20.0%   20.0%  `-c               app
        :  20.0%   20.0%    run             app
        :  20.0%   20.0%    thread          app
        :  20.0%   20.0%    clone           app
    """)
    assert table(capture, "--callers", "f", "--all").count("main") == 2
    assert rows(capture, "symbol", "--callers", "f").count(("main",)) == 2


def test_a_function_called_from_everywhere_shows_its_main_callers(sonde):
    made = Builder().sample("main;often;f", 40)
    for i in range(60):
        made.sample(f"outer{i};rare{i};f")
    capture = save(sonde, made)
    assert "down to 2%" in text(capture, "--callers", "f")
    assert table(capture, "--callers", "f").split()[6::4] == ["f", "often", "main"]
    assert table(capture, "--callers", "f", "--threshold", "1").count("rare") == 60


def test_a_tree_for_scripts_has_depths_and_every_node(sonde):
    capture = save(sonde, Builder().sample("a;b;c", 999).sample("a;rare"))
    assert "rare" not in text(capture, "--tree")
    assert "rare" in text(capture, "--tree", "--threshold", "0")
    assert rows(capture, "depth symbol total", "--tree") == [
        (0, "a", 1000), (1, "b", 999), (2, "c", 999), (1, "rare", 1)
    ]


@pytest.mark.parametrize("by, keys, expected", [
    ("image", "image self total", [("app", 80, 100), ("libc.so", 20, 20)]),
    ("process", "pid process self", [(10, "app", 75), (20, "child", 25)]),
    ("thread", "tid thread self", [(10, "app", 40), (11, "worker", 35), (20, "child", 25)]),
    ("comm", "process self", [("app", 75), ("child", 25)]),
    ("cpu", "cpu self", [(0, 55), (1, 45)]),
])
def test_rows_by(capture, by, keys, expected):
    assert rows(capture, keys, "--by", by) == expected
    assert len(table(capture, "--by", by).splitlines()) == 1 + len(expected)


def test_lines_addresses_and_inlined_functions(sonde):
    def at(offset, line, *inlined):
        return [Code("f", start=0x1000, offset=offset, file="/s/f.c", line=line, inlined=inlined)]

    inner = Code("inner", file="/s/i.h", line=3)
    made = Builder().sample(at(1, 10), 4).sample(at(2, 10), 2).sample(at(3, 11, inner), 3)
    capture = save(sonde, made)
    assert rows(capture, "symbol self total") == [("f", 6, 9), ("inner", 3, 3)]
    assert rows(capture, "file line self total", "--by", "line") == [
        ("/s/f.c", 10, 6, 6), ("/s/i.h", 3, 3, 3), ("/s/f.c", 11, 0, 3)
    ]
    assert rows(capture, "address symbol self", "--by", "address") == [
        ("0x1001", "f", 4), ("0x1003", "inner", 3), ("0x1002", "f", 2)
    ]
    assert " f.c:10  f " in table(capture, "--by", "line")


def test_processes_of_one_name(sonde):
    made = Builder().sample("main", 1, pid=1)
    for pid in (2, 3):
        made.sample("main", 2, pid=pid, process="a-rather-long-name"[:15])
    capture = save(sonde, made)
    assert rows(capture, "process self", "--by", "comm") == [("a-rather-long-n", 4), ("app", 1)]
    assert rows(capture, "pid", "--by", "process", "-p", "a-rather-long-name") == [(2,), (3,)]


def test_mutual_recursion_counts_once(sonde):
    capture = save(sonde, Builder().sample("a;b;a;b;a", 3).sample("a;b"))
    assert rows(capture, "symbol self total") == [("a", 3, 4), ("b", 1, 4)]
    assert rows(capture, "symbol total", "--callers", "b")[0] == ("b", 4)


def test_shares_go_by_weight(sonde):
    capture = save(sonde, Builder("cycles").sample("a", 3, weight=100).sample("b", 1, weight=700))
    assert rows(capture, "symbol self self_percent") == [("b", 1, 70), ("a", 3, 30)]


def test_the_pieces_of_a_function_are_one_row(sonde):
    made = Builder()
    for start, folder in [(0x1000, "a/.."), (0x9000, "b/..")]:
        made.sample([Code("cloned", start=start)], 2)
        made.sample([Code("shared", start=start + 64, file=f"{folder}/s.h", declared=4)])
    assert rows(save(sonde, made), "symbol self") == [("cloned", 4), ("shared", 2)]


def test_functions_of_one_name_stay_apart(sonde):
    made = Builder()
    made.sample([Code("init", start=0x1000, file="/s/a.c", declared=4)], 4)
    made.sample([Code("init", start=0x2000, file="/s/b.c", declared=9)], 3)
    made.sample([Code("init", "/one/x.so")], 2).sample([Code("init", "/two/x.so")])
    capture = save(sonde, made)
    assert table(capture) == block("""
        :   Self   Total  Function      Image
        :  40.0%   40.0%  init (a.c:4)  app
        :  30.0%   30.0%  init (b.c:9)  app
        :  20.0%   20.0%  init          /one/x.so
        :  10.0%   10.0%  init          /two/x.so
    """)
    assert rows(capture, "self", "--function", "init (b.c:9)") == [(3,)]


@pytest.mark.parametrize("options, selected", [
    ("--process 20", 25),
    ("-p child,10", 100),
    ("--thread 11", 35),
    ("-t work*", 35),
    ("--image libc.so", 20),
    ("--image libc", 20),
    ("--image /opt/*/libc*", 20),
    ("--function run", 55),
    ("--function run --function parse", 95),
    ("--function run -p app", 35),
    ("--from 30ms --to 0.04", 10),
    ("--from 99ms", 1),
    ("--to 1ms", 1),
])
def test_filters(capture, options, selected):
    report = capture.report(*options.split())
    assert (report["samples"], report["selected_samples"]) == (100, selected)
    assert sum(row["self"] for row in report["rows"]) == selected
    assert sum(stack.count for stack in capture.stacks(*options.split())) == selected
    assert ("Selected" in text(capture, *options.split())) == (selected < 100)


@pytest.mark.parametrize("name", [
    "push", "Stack::push", "db::Stack<int>::push(int const&)", "_ZN2db5StackIiE4pushERKi", "*::pu*",
])
def test_ways_to_name_a_cxx_function(sonde, name):
    capture = save(sonde, Builder().sample("main;_ZN2db5StackIiE4pushERKi", 2).sample("main;pushy"))
    assert rows(capture, "symbol total", "--callers", name) == [
        ("db::Stack<int>::push(int const&)", 2), ("main", 2)
    ]


def test_a_function_template_is_named_without_its_return_type(sonde):
    capture = save(sonde, Builder().sample("_Z4swapIiEvRT_S1_").sample("other"))
    assert rows(capture, "symbol", "--function", "swap") == [("swap<int>(int&, int&)",)]


@pytest.mark.parametrize("options, message", [
    ("--callers prase", "no sampled function matches 'prase' (did you mean 'parse'?)"),
    ("--image lib", "did you mean 'libc.so'?"),
    ("-p 99", "`sonde report --by process` lists them"),
    ("-t nobody", "`sonde report --by thread` lists them"),
    ("--from 5", "0.100 s recorded; widen the range"),
    ("--function parse -p child", "no sample passes all the filters; drop one of them"),
    ("--callers parse -p child", "has 'parse' in its stack; drop a filter"),
])
def test_a_filter_that_matches_nothing_says_what_would(capture, options, message):
    result = capture.sonde.run("report", *options.split(), status=1)
    assert message in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


def test_csv_has_the_rows_of_json(capture):
    for options in ([], ["--tree"], ["--by", "thread"], ["--by", "line"]):
        result = capture.sonde.run("report", "--format", "csv", *options)
        lines = list(csv.DictReader(io.StringIO(result.stdout)))
        for line, row in zip(lines, capture.report(*options)["rows"], strict=True):
            assert list(line) == list(row)
            assert all(row[key] is None or type(row[key])(line[key]) == row[key] for key in row)
        assert result.stderr == "sonde: missed: 5 truncated stacks (5.0%)\n"


def crowded():
    made = Builder(command="./app " + "argument " * 40)
    for i in range(200):
        name = f"space::Class<std::vector<{'long, ' * 30}int> >::method{i}(int)"
        made.sample(["main", Code(name, f"/opt/lib{'x' * 60}.so")], 1 + i % 7)
        made.write("note", text=f"note {i % 9}")
    return made.sample([Code(None, start=0x1000)], 100)


@pytest.mark.parametrize("columns, lines", [(80, 24), (60, 30), (132, 50)])
def test_the_default_fills_one_screen(sonde, columns, lines):
    capture = save(sonde, crowded())
    screen = text(capture, COLUMNS=str(columns), LINES=str(lines)).splitlines()
    assert len(screen) == lines - 1 and max(map(len, screen)) <= columns
    assert any("::method6" in line for line in screen)
    assert any(re.fullmatch(r"\(1\d\d more rows; see --all\)", line) for line in screen)


def test_other_lengths_and_orders(sonde):
    capture = save(sonde, crowded())
    assert len(capture.report()["rows"]) == 202
    everything = table(capture, "--all")
    assert len(everything.splitlines()) == 203 and everything.count("long, " * 30) == 200
    assert rows(capture, "symbol", "--sort", "total", "-n", "2") == [("main",), ("app+0x1000",)]
    assert rows(capture, "symbol", "--threshold", "5%") == [("app+0x1000",), ("main",)]


def test_a_tree_that_forks_at_every_level_stays_on_the_screen(sonde):
    made = Builder()
    for depth in range(1, 60):
        made.sample([f"level{i}" for i in range(depth)] + ["leaf"])
    lines = table(save(sonde, made), "--tree").splitlines()
    assert max(map(len, lines)) <= 80 and any("level58 " in line for line in lines)


def test_the_header_shows_all_that_was_missed(sonde):
    made = usual().sample([Code("do_exit", "[kernel]")], root=KERNEL_ONLY)
    made.write("loss", kind=0, count=1200)
    made.write("loss", kind=1, count=2)
    made.write("note", text="no hardware counters")
    capture = save(sonde, made, cpu_ns=1000, unseen_ns=125, unseen_cause="in the kernel")
    for options in ([], ["--tree"], ["--by", "cpu"], ["--callers", "lex"], ["-p", "child"]):
        assert (
            "Missed 5 truncated stacks (5.0%); 1,200 lost records (record with a lower -F); "
            "throttled by the kernel 2 times; 12.5% of CPU time unseen (in the kernel) "
            "Note no hardware counters"
        ) in " ".join(text(capture, *options).split())


@pytest.mark.parametrize("image, hint", [
    ("/home/me/app", "Build it with -g"),
    ("/usr/lib/libunpackaged.so", "set DEBUGINFOD_URLS"),
    ("[kernel]", "kernel.kptr_restrict"),
    ("[jit]", "write a perf map"),
])
def test_much_time_without_names_gets_a_hint(sonde, image, hint):
    for nameless, expected in [(4, False), (6, True)]:
        made = Builder().sample("main", 100 - nameless).sample([Code(None, image)], nameless)
        assert (hint in " ".join(text(save(sonde, made)).split())) == expected


def test_a_region_of_generated_code_counts_as_having_no_name(sonde):
    made = Builder().sample([Code("[unnamed region 1]", "[jit]")])
    assert "100.0% has no names in [jit]" in " ".join(text(save(sonde, made)).split())


def test_the_hint_does_not_ask_for_a_variable_that_is_set(sonde, monkeypatch):
    capture = save(sonde, Builder().sample([Code(None, "/usr/lib/libunpackaged.so")]))
    monkeypatch.setenv("DEBUGINFOD_URLS", (sonde.folder / "server").as_uri())
    assert "Install its debug symbols, then" in " ".join(text(capture).split())


def test_images_with_one_remedy_share_a_hint(sonde):
    made = Builder().sample([Code(None, "/a")], 5).sample([Code(None, "/b")], 3).sample("main", 2)
    (hint,) = re.findall("Hint.*", text(save(sonde, made)))
    assert "80.0% has no names in a and b. Build" in hint


def test_the_hint_names_the_debug_package(sonde):
    if not os.path.exists("/var/lib/dpkg/info/coreutils.list"):
        pytest.skip("this system does not use dpkg")
    capture = save(sonde, Builder().sample([Code(None, "/usr/bin/sort")]))
    assert "coreutils-dbgsym" in text(capture)


def test_captures_are_summed(sonde):
    usual().save(sonde.folder / "a")
    Builder().sample("other;lex", 7).save(sonde.folder / "b")
    Builder("cycles", "cycles").sample("main").save(sonde.folder / "c")
    report = json.loads(sonde.run("report", "-f", "json", "a", "-i", "b").stdout)
    assert (report["samples"], report["captures"], report["rows"][0]["self"]) == (107, 2, 77)
    assert "cannot add the cycles samples of c" in sonde.run("report", "a", "c", status=1).stderr


def test_no_samples_is_no_error(sonde):
    capture = save(sonde, Builder())
    for options in ([], ["--tree"], ["--by", "line"], ["--by", "thread"]):
        assert "There are no samples" in text(capture, *options)
        assert capture.report(*options)["rows"] == []
        assert text(capture, "--format", "csv", *options).count("\n") == 1


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_is_for_terminals_that_want_it(capture, no_color):
    near, far = pty.openpty()
    with open(near, "rb", buffering=0) as terminal, open(far, "wb") as output:
        variables = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
        capture.sonde.run("report", stdout=output, env=variables)
        assert (b"\x1b[" in terminal.read(4096)) == (not no_color)
