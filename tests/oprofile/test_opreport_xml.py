"""opreport's XML, and a real program in every layout."""

import re
from xml.etree import ElementTree

import pytest

from support.capture_format import Code
from support.readers.oprofile_xml import validate
from support.synthetic.hostile_names import HOSTILE_NAMES
from support.synthetic.oprofile_sessions import CYCLES, DEMO, LIBU, MISSES, Slice, demo_slice, tool


def profile(sonde, *args):
    text = tool(sonde, "opreport", "-X", *args).stdout
    validate(text, "opreport.xsd")
    return ElementTree.fromstring(text)


def counts(element):
    return {count.get("class"): int(count.text) for count in element.findall("count")}


def symbols(root, element, path="symbol"):
    names = {data.get("id"): data.get("name") for data in root.iter("symboldata")}
    return {names[symbol.get("idref")]: symbol for symbol in element.findall(path)}


def totals(root, element, path="symbol"):
    return {name: sum(counts(s).values()) for name, s in symbols(root, element, path).items()}


def test_a_binary_and_its_modules(sonde):
    demo_slice().into(sonde)
    root = profile(sonde, "-g", "session:current")
    assert root.attrib == dict(schemaversion="3.1", cputype="x86-64", processor="generic",
                               mhz="2400.00", title="opreport -X -g session:current ")
    assert root.find("options").attrib == dict(session="current", debuginfo="true")
    assert root.find("setup/eventsetup").attrib == dict(
        id="0", eventname="CPU_CLK_UNHALTED", unitmask="0", setupcount="100000")
    (binary,), (module,) = root.findall("binary"), root.findall("binary/module")
    assert (binary.get("name"), counts(binary)) == (DEMO, {None: 700})
    assert totals(root, binary) == {"mix": 600, "scan": 100}
    assert (module.get("name"), counts(module)) == (LIBU, {None: 300})
    assert root.find("symboltable/symboldata").attrib == dict(
        id="0", name="mix", file="/src/demo.c", line="4", startingaddr="00001139")
    assert profile(sonde, "-t", 50).find("binary/module") is None
    assert counts(profile(sonde, "-i", "fill").find("binary")) == {}
    assert "no symbol is left" in tool(sonde, "opreport", "-X", "-i", "absent", status=1).stderr


def test_callers_and_callees(sonde):
    demo_slice(events=["TIMER"]).into(sonde)
    root = profile(sonde, "-c")
    assert root.find("setup/timersetup") is not None
    scan = symbols(root, root.find("binary"))["scan"]
    assert totals(root, scan, "callers/symbol") == {"main": 1000}
    assert totals(root, scan, "callees/module/symbol") == {"mix": 600, "fill": 300, "scan": 100}
    assert totals(root, scan, "callees/module/symbol[@self='true']") == {"scan": 100}


def test_events_cpus_and_threads_at_once(sonde):
    made = Slice([CYCLES, MISSES], separate="lib,thread,cpu")
    made.ran(["main", Code("a", DEMO, 0x100, 1)], 1).ran(["main", Code("a", DEMO, 0x100, 2)], 2)
    made.ran(["main", Code("a", DEMO, 0x100, 3)], 4, tid=11, cpu=3, event=1)
    made.ran([Code("fill", LIBU)], 8, pid=20, program="/bin/other", cpu=3).into(sonde)
    root = profile(sonde, "-d")
    assert [each.attrib for each in root.iter("class")] == [
        dict(name="c0", cpu="0", event="0"), dict(name="c1", cpu="3", event="0"),
        dict(name="c2", cpu="3", event="1", mask="65")]
    assert [(p.get("pid"), p.get("name"), counts(p)) for p in root.iter("process")] == [
        ("10", DEMO, {"c0": 3, "c2": 4}), ("20", "/bin/other", {"c1": 8})]
    details = {}
    for thread in root.iter("thread"):
        symbol = thread.find("module/symbol")
        table = root.find(f"detailtable/symboldetails[@id='{symbol.get('idref')}']")
        ids = range(int(symbol.get("detaillo")), int(symbol.get("detailhi")) + 1)
        details[thread.get("tid")] = {int(data.get("vmaoffset"), 16): counts(data)
                                      for data in table if int(data.get("id")) in ids}
    assert details["10"] == {0x101: {"c0": 1}, 0x102: {"c0": 2}}
    assert details["11"] == {0x103: {"c2": 4}}
    assert len(profile(sonde, "-c", "-i", "main").findall("process/thread")) == 2
    merged = profile(sonde, "-m", "tgid,cpu")
    assert counts(merged.find(f"binary[@name='{DEMO}']")) == {"c0": 3, "c1": 4}


def test_hostile_names_stay_text(sonde):
    made = Slice(separate="thread")
    for name in HOSTILE_NAMES:
        made.ran([Code(name, "/" + name, file=name, declared=1, line=2)], program="/" + name)
    made.into(sonde)
    root = profile(sonde, "-dg", "-e", '"<&')
    names = {data.get("name") for data in root.iter("symboldata")}
    assert len(names) == len(HOSTILE_NAMES)
    assert names >= {name for name in HOSTILE_NAMES if name.isprintable()}


def test_a_real_program_splits_three_to_one_in_every_layout(sonde):
    program = sonde.compile("three_to_one.c", "-g")
    (sonde.folder / "oprofile_data/samples/current").mkdir(parents=True)
    sonde.record(program, flags=("-F", 4000), output="oprofile_data/samples/current/a.data")

    def check(heavy, light):
        assert int(heavy) / (int(heavy) + int(light)) == pytest.approx(0.75, abs=0.1)

    for flags, pattern in [("-l", r"^(\d+) .* {}$"), ("-c", r"^  (\d+) .* {} \[self\]$"),
                           ("-dg", r"^\w+ (\d+) .* three_to_one.c:\d+ .* {}$")]:
        text = tool(sonde, "opreport", flags, "./three_to_one").stdout
        check(*(re.search(pattern.format(name), text, re.M)[1] for name in ("heavy", "light")))
    root = profile(sonde, "-c")
    main = symbols(root, root.find(f"binary[@name='{program}']"))["main"]
    callees = totals(root, main, "callees//symbol")
    check(callees["heavy"], callees["light"])

    def code(*args):
        root = profile(sonde, "-d", "-i", "heavy", *args)
        return [bytes.fromhex(each.text) for each in root.iter("bytes")]

    (heavy,) = code()
    assert len(heavy) > 16 and heavy in program.read_bytes()
    (sonde.folder / "moved").mkdir()
    program.rename(sonde.folder / "moved" / program.name)
    assert code() == [] and code("-p", "moved") == [heavy]
    assert f"warning: {program} could not be found.\n" in tool(sonde, "opreport", "-Xd").stderr
