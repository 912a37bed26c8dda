"""Every output has the report's shares, however the samples weigh, and says what was missed."""

import collections
import random
import re
import shutil

import pytest

from support.capture_format import Builder
from support.harness import Capture, Stack
from support.readers import callgrind, firefox, gmon, perf_script, perfetto, pprof, speedscope
from support.readers.flame_graph import Flame
from support.synthetic.oprofile_sessions import tool

FUNCTIONS = [f"f{number}" for number in range(1, 8)]
SESSION = ("--session-dir", "oprofile_data")


def added(pairs):
    sums = collections.Counter()
    for name, amount in pairs:
        sums[name] += amount
    return sums


# Each of these gives the self amount of each function, as the format's consumer reads it.

def from_folded(sonde, request):
    stacks = map(Stack.parse, sonde.run("export", *SESSION).stdout.splitlines())
    return added((stack.frames[-1], stack.count) for stack in stacks)


def from_callgrind(sonde, request):
    callgrind.exported(sonde, *SESSION)
    return {name.split(":")[-1]: cost for name, cost in callgrind.annotated(sonde).items()}


def from_gmon(sonde, request):
    gmon.export(sonde, *SESSION)
    return {name: row.percent for name, row in gmon.flat(sonde, "made").items()}


def from_sysprof(sonde, request):
    samples = request.getfixturevalue("sysprof")(*SESSION)["sample"]
    return collections.Counter(sample[-1] for sample in samples)


def from_pprof(sonde, request):
    pprof.export(sonde, *SESSION)
    return pprof.top(sonde, "-unit=ns")


def from_perf_script(sonde, request):
    samples = perf_script.parse(perf_script.exported(sonde, *SESSION))
    return added((sample.frames[-1].name, sample.period) for sample in samples)


def from_speedscope(sonde, request):
    return added((stack.split(";")[-1], weight)
                 for profile in speedscope.export(sonde, *SESSION)["profiles"]
                 for stack, weight in profile["stacks"])


def from_firefox(sonde, request):
    profile = firefox.export(sonde, *SESSION)
    return added((stack.split(";")[-1], weight) for thread in profile["threads"]
                 for stack, _, weight in firefox.rows(profile, thread))


def from_perfetto(sonde, request):
    events = perfetto.export(sonde, *SESSION).events
    return added((event.name, 1 if event.end is None else event.own) for event in events)


def from_svg(sonde, request):
    paths = Flame(sonde.run("export", "-f", "svg", *SESSION).stdout).paths()
    totals = [(path.split(";"), frame.weight) for path, frame in paths.items() if path]
    return added([(path[-1], weight) for path, weight in totals]
                 + [(path[-2], -weight) for path, weight in totals if len(path) > 1])


def from_page(sonde, request):
    rows = request.getfixturevalue("view")(*SESSION).functions()
    return {name: float(row[0].strip("<%") or 0) for name, row in rows.items()}


def from_sql(query):
    def read(sonde, request):
        lines = sonde.run("sql", *SESSION, "--format", "csv", query).stdout.splitlines()[1:]
        return added((name.split(";")[-1], float(amount))
                     for name, amount in (line.split(",") for line in lines))
    return read


def from_opreport(sonde, request):
    text = tool(sonde, "opreport", "-l").stdout
    return {name: int(count) for count, name in re.findall(r"(?m)^(\d+) .* (f\d)$", text)}


def from_opannotate(sonde, request):
    text = tool(sonde, "opannotate", "--assembly").stdout
    return {name: int(count) for name, count in re.findall(r"(f\d) total: +(\d+)", text)}


def from_opgprof(sonde, request):
    tool(sonde, "opgprof", "made")
    return {name: row.percent for name, row in gmon.flat(sonde, "made").items()}


READERS = {name[len("from_"):]: read for name, read in globals().items()
           if name.startswith("from_") and read is not from_sql}
READERS["sql_functions"] = from_sql("SELECT symbol, self_percent FROM function_details")
READERS["sql_folded"] = from_sql("SELECT stack, count FROM folded")


def unequal_session(sonde, event, unit, seed):
    """Two slices, in which each function's samples have weights of their own size."""
    chance = random.Random(seed)
    program, code = gmon.made_program(sonde)
    folder = sonde.folder / "oprofile_data/samples/current"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for number in range(2):
        made = Builder(event, unit)
        heaviest = {name: chance.choice([300, 3000, 30000]) for name in FUNCTIONS}
        for _ in range(250):
            names = chance.choices(FUNCTIONS, k=chance.randint(1, 3))
            frames = [code("f0"), *(code(name, 4 * chance.randrange(1, 4)) for name in names)]
            made.sample(frames, weight=chance.randint(1, heaviest[names[-1]]), program=str(program),
                        tid=chance.randint(10, 11))
        made.save(folder / f"{number}.data")
    return Capture(sonde, folder)


@pytest.mark.parametrize("output", READERS)
def test_every_output_has_the_shares_of_the_report(sonde, request, output):
    for seed, event in enumerate([("cpu-clock", "nanoseconds"), ("page-faults", "faults")]):
        rows = unequal_session(sonde, *event, seed).report()["rows"]
        assert max(abs(row["self"] / 5 - row["self_percent"]) for row in rows) > 5
        amounts = READERS[output](sonde, request)
        whole = sum(amounts.values())
        for row in rows:
            share = 100 * amounts.get(row["symbol"], 0) / whole
            assert share == pytest.approx(row["self_percent"], abs=0.25), (event, row["symbol"])


def test_counts_are_scaled_up_until_totals_agree_too(sonde):
    for seed in range(20):
        chance, made = random.Random(seed), Builder("cycles", "cycles")
        for _ in range(chance.choice([2, 20, 400])):
            made.sample(chance.choices(FUNCTIONS, k=3), weight=int(10 ** chance.uniform(0, 7)))
        capture = Capture(sonde, made.save(sonde.folder / "sonde.data"))
        stacks, report = capture.stacks(), capture.report()
        whole = sum(stack.count for stack in stacks)
        assert all(stack.count for stack in stacks)
        assert whole / report["samples"] in (1, 10, 100)
        for row in report["rows"]:
            total = sum(stack.count for stack in stacks if row["symbol"] in stack.frames)
            assert 100 * total / whole == pytest.approx(row["total_percent"], abs=1)


FORMATS = "folded svg pprof speedscope firefox perfetto callgrind gmon sysprof perf-script sqlite"


@pytest.mark.parametrize("command", [
    *(f"export -o out --format {name}" for name in FORMATS.split()),
    "report", "report --format csv", "report --tree", "annotate f1", "sql VALUES(1)",
    "opreport", "opreport --xml", "opannotate --assembly", "opgprof made"])
def test_every_output_says_what_was_missed(sonde, command):
    program, code = gmon.made_program(sonde)
    made = Builder().sample([code("f0"), code("f1")], 50, program=str(program))
    made.write("loss", count=7)
    made.write("note", text="the workers were left out")
    (sonde.folder / "oprofile_data/samples/current").mkdir(parents=True)
    made.save(sonde.folder / "oprofile_data/samples/current/0.data", exit_status=9, cpu_ns=10**8,
              unseen_ns=5 * 10**7)
    done = tool(sonde, *command.split(), *SESSION)
    said = " ".join((done.stdout + done.stderr).split())
    for part in "7 lost records", "50.0% of CPU time", "workers were left out", "exit status 9":
        assert part in said
