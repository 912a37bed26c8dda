"""sonde diff. tests/unit/profile/change.c tests how often its statistics are wrong."""

import csv
import json

import pytest

from support.capture_format import TRUNCATED, Builder, Code
from support.drivers.exact import follow
from support.harness import PROGRAMS, stolen_ns
from support.readers.flame_graph import Flame, shown
from support.synthetic import exact_captures
from support.synthetic.hostile_names import HOSTILE_NAMES, hostile_capture
from support.synthetic.trace_captures import TraceBuilder
from support.targets.three_to_one import count_three_to_one, sample_three_to_one

MS = 10**6
USUAL = {"main;heavy": 3000, "main;light": 1000}


def save(path, stacks, period_ms=1, **event):
    """`stacks` has the milliseconds in each stack, which is "outer;inner" or a tuple of Code."""
    made = Builder(**event)
    for stack, ms in stacks.items():
        made.write("sample", task=made.task(), event=1, stack=made.stack(stack), weight=ms * MS,
                   repeats=round(ms / period_ms) - 1)
        made.time_ns += ms * MS
    return made.save(path)


@pytest.fixture
def diff(sonde, folder):
    def run(before, after, *options, **how):
        a, b = save(folder / "a.data", before), save(folder / "b.data", after, **how)
        return sonde.run("diff", a.name, b.name, *options, status=None)
    return run


def rows(done):
    return json.loads(done.stdout)["rows"]


def verdicts(done, figure="self"):
    return {row["symbol"]: row[f"{figure}_verdict"] for row in rows(done) if row[f"{figure}_a"]
            or row[f"{figure}_b"]}


def sample_without_steal(sonde):
    """Time stolen from a baseline could pass for a regression, so the gate would not judge it."""
    for _ in range(20):
        before_ns = stolen_ns()
        _, capture = sample_three_to_one(sonde)
        if stolen_ns() == before_ns:
            break
    return capture


def test_a_rebuilt_and_renamed_program_fails_for_the_function_that_doubled(sonde, folder):
    before = sample_without_steal(sonde)
    source = (PROGRAMS / "three_to_one.c").read_text().replace("spin(steps)", "spin(2 * steps)")
    (folder / "new.c").write_text("\n\n" + source)
    program = sonde.compile(folder / "new.c", "-g")
    after = sonde.record(program, flags=("-F", 8000), output="new.data")
    # Two runs on a busy machine may differ in speed by any factor, but shares do not.
    done = sonde.run("diff", before.path, after.path, "--normalize", "total", "--fail-above", 5,
                     "-f", "json", status=1)
    assert "light in new went" in done.stderr
    assert verdicts(done, "total")["light"] == "up"
    assert "three_to_one in A is taken to be new in B" in json.loads(done.stdout)["notes"]
    sonde.run("diff", before.path, before.path, "--fail-above", 0)


def test_the_table_has_amounts_and_shares_at_unequal_rates(diff):
    done = diff(USUAL, {"main;heavy": 3030, "main;light": 2000}, period_ms=0.25)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert lines[lines.index("Verdict Self Total Change A% B% A B Function Image") + 1:][:2] == [
        "slower +1.00 s +1.00 s +100% 25.0% 39.8% 1.00 s 2.00 s light app",
        "noise +30 ms +30 ms +1.0% 75.0% 60.2% 3.00 s 3.03 s heavy app"]
    assert "4.00 s -> 5.03 s (+25.8%)" in done.stdout and done.returncode == 0
    assert max(map(len, done.stdout.splitlines())) <= 80


SPLIT = {f"main;parse;part{number}": 12 for number in range(50)}


@pytest.mark.parametrize("before, after, cause", [
    (USUAL, USUAL, None),
    (USUAL, {"main;heavy": 1000, "main;light": 1200}, None),  # an improvement, on a slower machine
    (USUAL, {"main;heavy": 3000, "main;renamed": 1000}, None),
    (USUAL | SPLIT, USUAL | {"main;parse": 600}, None),  # inlining
    (USUAL | {"main;parse": 600}, USUAL | SPLIT, None),
    (USUAL, {"main;heavy": 100, "main;heavy;light": 1000, "main;light": 1000}, None),  # cheaper
    (USUAL | {"main;rare": 100}, USUAL | {"main;rare": 400}, None),  # real, but under the limit
    (USUAL, {"main;heavy": 3000, "main;light": 2000}, "25.0% is above the limit of 10%: light in"),
    (USUAL, {"main;heavy": 6000, "main;light": 1000}, "75.0% is above the limit of 10%: heavy in"),
    (USUAL, {"main;heavy": 3600, "main;light": 2400}, "30.0% is above the limit of 10%: light in"),
    (USUAL, {"main;heavy": 1000, "main;light": 3000}, ": light in app went 1.00 s -> 3.00 s"),
    ({"main;f": 200, "main;g": 67}, {"main;f": 400, "main;g": 67}, ": f in"),  # a short run
    (USUAL, USUAL | {"main;check": 800}, ": check in app"),
    (USUAL, {"main;heavy": 6000, "main;light": 2000}, "no function stands out"),
    ({"main;only": 1000}, {"main;only": 2000}, ": only in app"),
    ({"main;f;mix": 3000, "main;g;mix": 1000}, {"main;f;mix": 3000, "main;g;mix": 2000}, ": g in"),
])
def test_only_a_real_regression_fails(diff, before, after, cause):
    done = diff(before, after, "--fail-above", 10)
    assert done.returncode == bool(cause) and "Verdict" in done.stdout
    assert cause in done.stderr if cause else "above the limit" not in done.stderr


def test_growth_without_proof_is_named_and_does_not_pass(diff):
    slower = {"main;heavy": 3600, "main;light": 1000}
    done = diff(USUAL, slower, "--fail-above", 5)
    assert done.returncode == 3 and "--drift" in done.stderr
    assert "could explain a regression of 15.0%: heavy in app went 3.00 s -> 3.60 s" in done.stderr
    assert diff(USUAL, slower, "--fail-above", 5, "--drift", 5).returncode == 1
    done = diff({"main": 100}, {"main": 120}, "--fail-above", 5)
    assert done.returncode == 3 and "chance could explain that the whole went 100 ms" in done.stderr
    for after, limit in (slower, 16), (USUAL, 0), ({"main;heavy": 3000, "main;renamed": 1000}, 0):
        assert not diff(USUAL, after, "--fail-above", limit).stderr


def test_stacks_that_are_no_longer_truncated_are_no_regression(sonde, folder):
    def record(name, cut, own=0):
        made = Builder().sample("main;rest", 1000).sample("main;parse", 100 + own)
        made.sample("main;parse;lex", 1000 - cut).sample("lex", cut, root=TRUNCATED)
        return made.save(folder / name)

    before = record("a.data", 900)
    done = sonde.run("diff", before, record("b.data", 0), "--fail-above", 5, "--wide")
    assert "more of A's stacks are truncated" in done.stdout and not done.stderr
    done = sonde.run("diff", before, record("b.data", 0, 300), "--fail-above", 5, status=1)
    assert "regression of 14.3%" in done.stderr and ": parse in" in done.stderr


def test_notes_that_only_one_recording_has_are_shown(sonde, folder):
    for name, notes in ("a.data", ["a timer"]), ("b.data", ["a timer", *"vwxyz"]):
        made = Builder().sample("main", 500)
        for note in notes:
            made.write("note", text=note)
        made.save(folder / name)
    assert json.loads(sonde.run("diff", "a.data", "b.data", "-fjson").stdout)["notes"] == [
        "in B, v", "in B, w", "in B, x", "B has more notes; see `sonde info`"]


def test_precision_does_not_make_another_event(diff):
    assert diff(USUAL, USUAL, event="cpu-clock:ppp").returncode == 0
    for event in "cpu-clock:k", "cpu:p", "wall-clock":
        assert "the same -e and --wall" in diff(USUAL, USUAL, event=event).stderr


def test_drift_and_unequal_work_can_be_allowed_for(diff):
    slower, longer = ({stack: ms * n // 10 for stack, ms in USUAL.items()} for n in (13, 30))
    assert set(verdicts(diff(USUAL, slower, "-f", "json")).values()) == {"drift"}
    assert set(verdicts(diff(USUAL, longer, "-f", "json")).values()) == {"drift"}
    assert diff(USUAL, slower, "--drift", 0, "--fail-above", 29).returncode == 1
    assert diff(USUAL, slower, "--drift", 0, "--fail-above", "31%").returncode == 0
    for what in ("duration", "total"):
        done = diff(USUAL, longer, "--normalize", what, "--fail-above", 0, "-f", "json")
        assert set(verdicts(done).values()) == {"same"} and done.returncode == 0


def test_a_caller_that_may_have_grown_comes_before_noise(diff):
    noise = {f"main;rare{n}": 1 + n % 2 for n in range(20)}
    done = diff({"main;heavy;spin": 750, "main;light;spin": 250},
                {"main;heavy;spin": 1000, "main;light;spin": 250} | noise)
    assert [(words[0], words[-2]) for words in map(str.split, done.stdout.splitlines())
            if words[-1:] == ["app"] and words[0] in ("drift", "drift*")] == [
        ("drift", "spin"), ("drift*", "heavy")]


def test_code_matches_across_a_rebuild(diff):
    def build(app, lib, suffix, rust, script, line):
        codes = [Code("scan" + suffix, app), Code("_Z3mixi" + suffix, app),
                 Code(f"_ZN4core3fmt5write17h{rust}E", app), Code("deflate", lib),
                 Code("init", app, file=f"/{line}/a.c", declared=line),
                 Code("init", app, file=f"/{line}/b.c", declared=line), Code(script, "[jit]")]
        return {(Code("main", app), code._replace(start=0x1000 * line + n)): 100 + n
                for n, code in enumerate(codes)}

    done = diff(
        build("/old/app-old#01", "/lib/libz.so.1.2#02", ".isra.0", "0123456789abcdef",
              "JS:~hot /old/hot.js:3:9", 1),
        build("/new/app-new#03", "/usr/lib/libz.so.1.3#04", ".constprop.1.cold", "fedcba9876543210",
              "JS:*hot /new/hot.js:5:9", 2), "-f", "json")
    assert {(row["symbol"], row["file"], row["self_a"] // MS) for row in rows(done)} == {
        ("main", None, 0), ("scan", None, 100), ("mix(int)", None, 101),
        ("core::fmt::write", None, 102), ("deflate", None, 103), ("init", "a.c", 104),
        ("init", "b.c", 105), ("JS:hot hot.js", None, 106)}
    assert {row["self_verdict"] for row in rows(done)} == {"same"}


def test_a_static_function_matches_its_inlined_copy(diff):
    real = {("main", Code("_ZN2dbL4scanEi", file="a.cc", declared=3)): 100}
    inlined = {(Code("main", inlined=(Code("scan", file="a.cc", declared=5),)),): 100}
    for pair in ((real, inlined), (inlined, real)):
        assert verdicts(diff(*pair, "-f", "json")) == {"db::scan(int)": "same"}


def test_nameless_code_matches_only_within_one_build(diff):
    def stripped(image, name=None):
        outer, inner = Code(None, image, 0x1000), Code(name, image, 0x2000)
        return {(outer,): 100, (outer, inner): 300}

    done = diff(stripped("/a/app#01"), stripped("/b/app#01", "work"), "-f", "json")
    assert verdicts(done) == {"app+0x1000": "same", "work": "same"}
    done = diff(stripped("/old#01"), stripped("/new#02"), "-f", "json")
    assert [(r["symbol"], r["total_a"], r["total_b"]) for r in rows(done)] == [
        ("new+?", 400 * MS, 400 * MS)]
    assert "without names cannot be matched" in " ".join(json.loads(done.stdout)["notes"])


def test_images_stacks_and_filters(diff):
    copy = Code("memcpy", "/lib/libc.so.6")
    before = {("main", "load", copy): 500, ("main", "store", copy): 500, "main;sum": 2000}
    after = before | {("main", "store", copy): 1500}
    top = rows(diff(before, after, "--by", "image", "-f", "json"))[0]
    assert (top["image"], top["self_change"], top["self_verdict"]) == ("libc.so.6", 1000 * MS, "up")
    assert [(r["stack"], r["self_verdict"]) for r in rows(diff(before, after, "-bstack", "-fjson"))
            ][:2] == [(["main", "store", "memcpy"], "up"), (["main", "sum"], "same")]
    assert "memcpy < store < main" in diff(before, after, "--by", "stack").stdout
    assert diff(before, after, "--function", "load", "--fail-above", 0).returncode == 0
    assert "b.data: " in diff(before, USUAL, "--function", "load").stderr


def test_exact_counts_have_no_noise(sonde, folder):
    program, capture = count_three_to_one(sonde)
    capture.path.rename(folder / "a.data")
    follow(sonde, "calls", program, 10, 20200)
    done = sonde.run("diff", "a.data", "test.data", "-f", "json", "--fail-above", 0.5, status=1)
    assert [(row["symbol"], row["self_verdict"]) for row in rows(done)[:2]] == [
        ("heavy", "up"), ("light", "up")]
    assert "heavy in three_to_one" in done.stderr
    sonde.run("diff", "a.data", "test.data", "--fail-above", 2)
    sonde.run("diff", "test.data", "a.data", "--fail-above", 0)


def test_traces_and_branches_are_compared(sonde, folder):
    for name, count, took in (("a.data", 10, 10), ("b.data", 11, 10)):
        trace = TraceBuilder()
        for ms in range(count):
            trace.call("close", ms, took, frames="main")
        trace.save(folder / name)
    assert verdicts(sonde.run("diff", "a.data", "b.data", "-fjson")) == {"close": "up"}
    timed = sonde.run("diff", "a.data", "b.data", "-fjson", "--weight", "time")
    assert verdicts(timed) == {"close": "drift"}
    path = exact_captures.branches().save(folder / "branches.data")
    assert verdicts(sonde.run("diff", path, path, "-fjson")) == {"main": "same", "puts": "same"}


def test_the_flame_graph_shows_what_grew_shrank_and_went(diff, folder):
    before = {"main;same": 5000, "main;grew": 500, "main;shrank": 1000, "main;went;too": 400}
    assert not diff(before, {"main;same": 5050, "main;grew": 1500, "main;shrank": 300},
                    "-o", "d.svg").stdout
    graph = Flame((folder / "d.svg").read_text())
    assert {path: (frame.tone, frame.weight // MS) for path, frame in graph.paths().items()} == {
        "": ("other", 13750), "main": ("other", 13750), "main;same": ("other", 10050),
        "main;grew": ("up", 2000), "main;shrank": ("down", 1300), "main;went": ("gone", 400),
        "main;went;too": ("gone", 400)}
    assert "500 ms -> 1.50 s (+200%), slower; share 7.2% -> 21.9%" in graph["grew"].details


def test_hostile_names_stay_text(sonde, folder):
    path = hostile_capture(folder / "t.data")

    def output(*options):
        text = sonde.run("diff", path, path, "--all", *options).stdout
        assert "\x1b" not in text and text.encode()
        return text

    names = {shown(name) for name in HOSTILE_NAMES}
    for kind in ("function", "image", "stack"):
        assert r"two\x0alines" in output("--by", kind)
    assert {frame.name for frame in Flame(output("-f", "svg")).frames} == names | {"all", "main"}
    assert {row["stack"][1] for row in json.loads(output("-fjson", "-bstack"))["rows"]} == {
        name.replace("\udcff", r"\xff") for name in HOSTILE_NAMES}
    assert {row["symbol"] for row in csv.DictReader(output("-fcsv", "-bstack").splitlines())} == {
        "'" * name.startswith("=") + name for name in names}


def test_the_last_two_recordings_are_the_default_and_truncation_shows(sonde, folder):
    Builder().sample("main").save(folder / "sonde.data.old")
    Builder().sample("lex", root=TRUNCATED).save(folder / "sonde.data")
    text = sonde.run("diff", "--by", "stack").stdout
    assert "lex < [truncated]" in text and "missed: 1 truncated stack" in text
    assert "so few samples" in text
    assert "two captures" in sonde.run("diff", "sonde.data", status=2).stderr
    assert "will not overwrite" in sonde.run("diff", "-o", "sonde.data.old", status=1).stderr


def test_unlike_captures_are_refused_and_the_output_is_kept(sonde, folder):
    save(folder / "a.data", USUAL)
    (folder / "out.json").write_text("kept")
    for other, remedy in [(Builder("cycles", "cycles").sample("main"), "the same -e"),
                          (exact_captures.calls(), "the same sonde command")]:
        done = sonde.run("diff", "a.data", other.save(folder / "b.data"), "-oout.json", status=1)
        assert "cannot compare" in done.stderr and remedy in done.stderr
    assert (folder / "out.json").read_text() == "kept"
    partial = exact_captures.branches(last=5).branches([1], fresh=True, skipped=9)
    path = partial.save(folder / "b.data")
    assert "only some of its branches" in sonde.run("diff", path, path, status=1).stderr


def test_an_empty_or_cut_capture_is_shown_but_passes_no_check(sonde, folder):
    save(folder / "a.data", USUAL)
    Builder().save(folder / "empty.data")
    cut = Builder().sample("main;heavy", 50)
    cut.flush()
    (folder / "cut.data").write_bytes(cut.data)
    for name, note in {"empty.data": "is empty", "cut.data": "only the part"}.items():
        for pair in (("a.data", name), (name, "a.data"), (name, name)):
            done = sonde.run("diff", *pair, "--fail-above", 5, "--wide", status=3)
            assert note in done.stdout and "cannot check for a regression" in done.stderr
            Flame(sonde.run("diff", *pair, "-f", "svg", "--normalize", "total").stdout)
