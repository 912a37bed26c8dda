"""sonde annotate: the counts, and the code that they are shown beside."""

import os
import random
import re
import shutil

import pytest

from support.capture_format import BRANCH_KINDS, Builder, Code, pack_runs
from support.drivers.annotate import (AFTER, BEFORE, Listing, build_loop, capture_of_lines,
                                      write_source)
from support.drivers.exact import COMMANDS, follow
from support.harness import need, run
from support.synthetic.hostile_names import HOSTILE_NAMES, hostile_capture
from support.targets.three_to_one import sample_three_to_one

TEXT = "int hot(void)\n{\n\tint café;\t// one\n\n\treturn 2;\n}\n"


def symbols(program):
    lines = run(["readelf", "-sW", program]).stdout.splitlines()
    return {words[7]: int(words[1], 16) for words in map(str.split, lines) if "FUNC" in words}


def image_of(program):
    return f"{program}#" + re.search(r"Build ID: (\w+)", run(["readelf", "-n", program]).stdout)[1]


def test_samples_fall_on_the_lines_that_the_report_gives(sonde):
    _, capture = sample_three_to_one(sonde)
    rows = {row["symbol"]: row for row in capture.report()["rows"]}
    hottest = Listing(sonde, capture.path)
    assert "Function spin in three_to_one" in hottest.header
    assert hottest.sum() == rows["spin"]["self"]
    by_line = {str(row["line"]): row["self"] for row in capture.report("--by", "line")["rows"]
               if row["symbol"] == "spin" and row["self"]}
    assert Listing(sonde, "--all", "-i", capture.path).counts() == by_line
    heavy = Listing(sonde, "heavy", capture.path)
    assert float(heavy["spin(3 * steps)"].total[:-1]) == pytest.approx(75, abs=8)
    assert any(line.startswith("spin (inlined)") for line in heavy.lines)
    copies = Listing(sonde, "-a", capture.path, "spin")
    assert copies.sum() == rows["spin"]["self"]
    assert "Inlined into heavy" in copies.output and "Inlined into light" in copies.output


def test_a_gap_between_inlined_instructions_is_marked(sonde, folder):
    (folder / "gap.c").write_text(
        "volatile int v;\nstatic inline void twice(void) { v = 1; }\n"
        'int main(void) { twice(); __asm__ volatile("nop" ::: "memory"); twice(); }\n')
    capture = follow(sonde, "calls", sonde.compile(folder / "gap.c", "-g"))
    assert Listing(sonde, "twice", "-a", capture.path)["(other code)"]
    assert "other code" not in Listing(sonde, "main", "-a", capture.path).output


@pytest.mark.parametrize("command", COMMANDS)
def test_exact_captures_give_executions_branches_and_calls(sonde, command):
    capture = follow(sonde, command, build_loop(sonde))
    lines = Listing(sonde, "work", "--all", capture.path)
    assert lines["// tests"].taken in [("250", "25.0%"), ("750", "75.0%")]
    assert lines["// never"].taken in [("0", "0.0%"), ("1,000", "100.0%")]
    assert lines["// cold"].count == 0
    assert lines["// mixes"].count % 8000 == 0 < lines["// mixes"].count
    assert lines["depth (250 calls)"]
    assert any(re.match(r"mix \(inlined\) .*/src/mix.h$", line) for line in lines.lines)
    code = Listing(sonde, "work", "-sa", "--all", capture.path)
    assert code.sum() == lines.sum()
    assert code["<depth>"].count == 250 and code["<rare>"].count == 0
    assert re.search(r"mix.h:4 in mix +x = x \* x \+ 7", code.output)
    assert Listing(sonde, "mix", capture.path)["// mixes"].count == lines["// mixes"].count
    assert Listing(sonde, "main", "-a", capture.path)["<puts@plt>"].count == 1


@pytest.mark.parametrize("command", COMMANDS)
def test_taken_counts_outlive_the_binary_and_the_source(sonde, folder, command):
    program = build_loop(sonde)
    capture = follow(sonde, command, program)

    def taken(listing):
        return {row.position: row.taken[0] for row in listing.rows if row.taken[:1] > ("0",)}

    before = taken(Listing(sonde, "work", "--all", capture.path))
    program.unlink()
    shutil.rmtree(folder / "src")
    after = Listing(sonde, "work", "--all", capture.path)
    assert taken(after) == before != {} and "never taken" in after.header


def test_a_recursion_counts_once_and_a_call_through_the_plt_names_its_callee(sonde):
    capture = follow(sonde, "calls", build_loop(sonde))
    row = Listing(sonde, "depth", capture.path)["// recurses"]
    assert row.total == row.self
    main = Listing(sonde, "main", "--all", capture.path)
    assert main["puts (1 call)"] and "puts@plt" not in main.output


def test_a_line_that_is_on_a_stack_twice_counts_its_sample_once(sonde, folder):
    source = str(write_source(folder / "a.c", TEXT.encode()))
    call, leaf = (Code("hot", offset=line, file=source, declared=1, line=line) for line in (3, 5))
    made = Builder().sample([call, call, call, leaf], 3).sample([call, "other"], 1)
    made.sample("idle", 4, tid=11).save(folder / "sonde.data")
    listing = Listing(sonde, "hot")
    assert (listing["// one"].count, listing["// one"].total) == (0, "50.0%")
    assert (listing["-> hot"].total, listing["-> other"].total) == ("37.5%", "12.5%")
    assert "hot in app: 37.5%, or 50.0% with calls" in listing.header
    assert Listing(sonde, "--thread", 10, "sonde.data", "sonde.data")["return 2"].self == "75.0%"


def test_folding_hides_cold_lines_and_loses_no_count(sonde, folder):
    source = write_source(folder / "a.c", b"".join(b"step%d;\n" % n for n in range(1, 401)))
    rng = random.Random(7)
    for _ in range(10):
        counts = {line: rng.choice([1, 2, 300]) for line in rng.sample(range(1, 401), 12)}
        counts[rng.randrange(1, 401)] = 500
        capture_of_lines(folder, source, counts)
        folded, whole = Listing(sonde), Listing(sonde, "--all")
        assert whole.counts() == {str(line): count for line, count in counts.items()}
        assert all(row.text == f"step{row.position};" for row in whole.rows)
        assert folded.sum() == whole.sum() and folded["lines folded"]
        assert {str(line) for line in counts if counts[line] >= 300} <= folded.counts().keys()


@pytest.mark.parametrize("compiler", ["x86_64-linux-gnu-gcc", "aarch64-linux-gnu-gcc"])
def test_instructions_are_those_that_objdump_finds(sonde, folder, compiler):
    objdump = compiler.replace("gcc", "objdump")
    need(objdump)
    program = build_loop(sonde, "-freorder-blocks-and-partition", compiler=compiler)
    starts = symbols(program)
    code = Code("work", image_of(program), starts["work"])
    Builder().sample([code], 5).save(folder / "sonde.data")
    listing = Listing(sonde, "-a", "--all")
    expected = set()
    for name in {"work", "work.cold"} & starts.keys():
        dump = run([objdump, f"--disassemble={name}", "--no-show-raw-insn", program]).stdout
        expected |= set(re.findall(r"(?m)^ +([0-9a-f]+):\t", dump))
    assert {row.position for row in listing.rows} == expected
    assert listing.counts() == {f"{starts['work']:x}": 5}
    assert re.match(rf"(call |bl #)0x{starts['depth']:x} <depth>", listing["<depth>"].text)
    assert listing["<work+0x"] and listing["ret"]
    if "work.cold" in starts:
        assert listing["<work.cold"] and "\nwork.cold at 0x" in listing.output
    # The capture has no lines, but the binary has.
    assert list(Listing(sonde).counts().values()) == [5] and Listing(sonde)["// loops"]


@pytest.mark.parametrize("compiler, body, flags, texts", [
    ("aarch64-linux-gnu-gcc", ".inst 0xffffffff; ret", [], [".inst 0xffffffff", "ret"]),
    ("x86_64-linux-gnu-gcc", ".byte 6; mov %rax, %rbx; call *puts@GOTPCREL(%rip)",
     ["--syntax", "att"], [".byte 0x06", "mov %rax, %rbx", "<puts>"]),
])
def test_code_without_lines_falls_back_to_assembly(sonde, folder, compiler, body, flags, texts):
    (folder / "odd.s").write_text(f".type odd, %function; odd: {body}; .size odd, . - odd\n")
    program = sonde.compile(folder / "odd.s", "-shared", "-nostdlib", compiler=compiler)
    code = Code("odd", image_of(program), symbols(program)["odd"])
    Builder().sample([code]).save(folder / "sonde.data")
    listing = Listing(sonde, *flags)
    assert "odd has no line information" in listing.header
    assert [text in row.text for text, row in zip(texts, listing.rows)] == [True] * len(texts)


def test_branch_stacks_give_taken_counts_beside_the_samples(sonde, folder):
    source = str(write_source(folder / "a.c", TEXT.encode()))
    top, test, end = (Code("hot", start=0x1000, offset=4 * line, file=source, declared=1, line=line)
                      for line in (2, 3, 5))
    made = Builder(event=None)
    made.write("event", name="cycles", unit="cycles", frequency_hz=1000, branch_filter=8)

    def run_to(last, kind):
        ends = {"first": made.frame(top), "from": made.frame(last)}
        size = last.offset - top.offset
        return made.write("run", **ends, size=size, kind=BRANCH_KINDS.index(kind))

    back, through = run_to(test, "conditional"), run_to(end, "jump")
    runs = [back, back, back, through, run_to(top, None)]
    for code in test, end:
        made.sample([code])
        made.write("branches", task=made.task(), is_fresh=True, count=4, runs=pack_runs(runs))
    made.save(folder / "sonde.data")
    row = Listing(sonde)["// one"]
    assert (row.count, row.taken) == (1, ("6", "75.0%"))


def test_a_trace_counts_the_system_calls_below_each_line(sonde):
    program = build_loop(sonde)
    trace = ["trace", "--engine", "ptrace", "--save", "sonde.data"]
    sonde.run(*trace, "--stacks", "-e", "write", "--", program)
    main = Listing(sonde, "main")
    assert (main["// writes"].count, main["// writes"].total) == (1, "100.0%")
    assert "100.0% of the system calls" in main.header
    assert Listing(sonde, "-a")["-> write"].total == "100.0%"
    sonde.run(*trace, "--", program)
    assert "--stacks" in sonde.run("annotate", status=1).stderr


@pytest.mark.parametrize("image, said", [("[kernel]", "kernel's code"), ("[jit]", "only in memory"),
                                         ("[vdso]#0123", "vDSO of this kernel is not the one")])
def test_code_that_is_in_no_file_is_counted_by_address(sonde, folder, image, said):
    made = Builder()
    for offset, count in (4, 1), (32, 3):
        made.sample([Code("hot", image, 0x7000, offset)], count)
    made.save(folder / "sonde.data")
    listing = Listing(sonde)
    assert said in listing.header
    assert listing.counts() == {"7004": 1, "7020": 3} and listing["<+0x20>"].self == "75.0%"


@pytest.mark.parametrize("flags, said", [([], "was rebuilt"),
                                         (["-Wl,--build-id=none"], "no build id")])
def test_a_rebuilt_binary_is_not_disassembled(sonde, folder, flags, said):
    program = build_loop(sonde, *flags)
    capture = follow(sonde, "calls", program)
    before = Listing(sonde, "work", "-a", capture.path)
    assert "Warning" not in before.header and before["<depth>"]
    (folder / "kept").mkdir()
    shutil.copy2(program, folder / "kept")
    build_loop(sonde, "-O0", *flags)
    os.utime(program, (AFTER, AFTER))
    after = Listing(sonde, "work", "-a", capture.path)
    assert said in after.header and "<depth>" not in after.output
    assert after.sum() == before.sum()
    os.utime(program, (BEFORE, BEFORE))
    assert "was rebuilt" in Listing(sonde, "work", "-a", capture.path).header
    program.unlink()
    assert f"{program} is missing" in Listing(sonde, "work", capture.path).header
    assert Listing(sonde, "work", "-a", "-d", "kept", capture.path).output == before.output


def test_a_source_that_is_newer_than_its_binary_is_shown_only_on_request(sonde, folder):
    program = build_loop(sonde)
    capture = follow(sonde, "calls", program)
    counts = Listing(sonde, "depth", capture.path).counts()
    os.utime(program, (BEFORE - 1, BEFORE - 1))
    for flags in [], ["-s"], ["-sa"]:
        listing = Listing(sonde, "depth", *flags, capture.path)
        assert "loop.c is newer than loop" in listing.header and "recurses" not in listing.output
        assert listing.counts() == counts if flags == ["-s"] else listing.is_assembly
    allowed = Listing(sonde, "depth", "--allow-newer", capture.path)
    assert "is newer" in allowed.header and allowed["// recurses"].count


@pytest.mark.parametrize("spoil, said", [
    (os.unlink, "a.c is missing"),
    (lambda path: os.utime(path, (AFTER, AFTER)), "a.c is newer than the recording"),
    (lambda path: write_source(path, b"return 2;\n"), "it has no line 5"),
    (lambda path: write_source(path, b"\n" + TEXT.encode()), "has hot on line 2, not on line 1"),
    (lambda path: (os.unlink(path), os.mkfifo(path)), "a.c is not a regular file"),
    (lambda path: os.truncate(path, 2**33), "a.c is larger than"),
    (lambda path: write_source(path, TEXT.encode("utf-16")), "a.c is not UTF-8 text"),
    (lambda path: write_source(path, TEXT.encode("utf-16-be")), "iconv -f UTF-16 -t UTF-8"),
])
def test_lines_keep_their_counts_without_their_text(sonde, folder, spoil, said):
    source = write_source(folder / "a.c", TEXT.encode())
    capture_of_lines(folder, source, {3: 1, 5: 3})
    spoil(source)
    listing = Listing(sonde)
    assert said in listing.header and "return" not in listing.output
    assert listing.counts() == {"3": 1, "5": 3}
    assert said in sonde.run("annotate", "-o", "out", status=1).stderr


@pytest.mark.parametrize("data", [
    TEXT.encode(), TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    TEXT.replace("\n", "\r").encode(), TEXT.rstrip().encode(),
], ids="utf-8 windows cr unended".split())
def test_sources_line_up_however_they_were_saved(sonde, folder, data):
    capture_of_lines(folder, write_source(folder / "a.c", data), {3: 1, 5: 3})
    listing = Listing(sonde)
    assert [row.text for row in listing.rows] == TEXT.expandtabs().splitlines()
    assert listing["return 2"].count == 3


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_bytes_that_are_not_utf8_are_escaped(sonde, folder, mark):
    source = write_source(folder / "a.c", mark + TEXT.encode("latin-1"))
    capture_of_lines(folder, source, {3: 1, 5: 3})
    escaped = TEXT.replace("é", r"\xe9")
    assert [row.text for row in Listing(sonde).rows] == escaped.expandtabs().splitlines()


@pytest.mark.parametrize("name, text", [
    ("get_x", "GETTER(x)\nint get_x(void);\nint y(void) { return get_x(); }\n"),
    ("<P as Clone>::clone", "#[derive(Clone)]\nfn clone(p: &P) {}\n"),
    ("main::{lambda()#1}::operator()() const", "auto f = [] {};\nbool Less::operator()(int) {}\n"),
])
def test_a_function_that_its_line_does_not_name_is_no_sign_of_an_edit(sonde, folder, name, text):
    source = str(write_source(folder / "a.c", text.encode()))
    Builder().sample([Code(name, file=source, declared=1, line=1)]).save(folder / "sonde.data")
    assert Listing(sonde)[text.splitlines()[0]].count == 1


def test_a_long_name_is_shortened_in_the_heading(sonde, folder):
    name = "Tree<" + "std::pair<int, long>, " * 20 + "int>::find(int)"
    Builder().sample([Code(name)]).save(folder / "sonde.data")
    assert re.search(r"Function Tree<\S{1,2}>::find\(int\) in app", Listing(sonde).header)


def test_neither_sources_nor_names_drive_the_terminal(sonde, folder):
    source = write_source(folder / "a.c", "\x1b[2J\0\x08\u202e\x9b end\n".encode())
    capture_of_lines(folder, source, {1: 1})
    assert Listing(sonde).rows[0].text == r"\x1b[2J\x00\x08\xe2\x80\xae\xc2\x9b end"
    capture = hostile_capture(folder / "hostile.data")
    for flags in ["-s"], ["-a"], ["-sa"]:
        listing = Listing(sonde, "*", "--all", *flags, capture)
        assert listing.output.replace("\n", "").isprintable()
        assert r"two\x0alines" in listing.output and r"bad\xffbyte" in listing.output
        assert listing.sum() == sum(range(len(HOSTILE_NAMES) + 1))


def test_moved_sources_are_found_but_not_mistaken(sonde, folder):
    capture_of_lines(folder, "/build/app/lib/a.c", {5: 3})
    write_source(folder / "here/lib/a.c", TEXT.encode())
    write_source(folder / "root/build/app/lib/a.c", TEXT.encode())
    write_source(folder / "other/a.c", TEXT.replace("hot", "unrelated").encode())
    home = dict(os.environ, HOME=str(folder))
    for flags in ["-b", "/x,/build/app/", "-d", "other,here"], ["-d", "root"], ["-d~/here/lib"]:
        assert Listing(sonde, *flags, env=home)["return 2"].count == 3
    assert "/build/app/lib/a.c is missing" in Listing(sonde, "--search-dirs", "other").header
    assert "--search-dirs" in sonde.run("annotate", "--base-dirs", "/build", status=2).stderr


def test_the_output_folder_gets_each_file_with_its_line_numbers(sonde, folder):
    capture = follow(sonde, "calls", build_loop(sonde))
    for _ in range(2):
        sonde.run("annotate", "--output-dir", "new/out", capture.path)
    for name, function, mark in ("loop.c", "depth", "// recurses"), ("mix.h", "mix", "// mixes"):
        source = (folder / "src" / name).read_text().expandtabs().splitlines()
        copy = (folder / f"new/out/{folder}/src/{name}").read_text().splitlines()
        assert [line.partition(" :")[2] for line in copy[:len(source)]] == source
        row = Listing(sonde, function, capture.path)[mark]
        assert copy[int(row.position) - 1].split()[0] == f"{row.count:,}"
    assert "redirect" in sonde.run("annotate", "-a", "-o", "out", status=2).stderr


def test_the_output_folder_is_never_left_and_no_source_is_overwritten(sonde, folder):
    source = write_source(folder / "src/a.c", TEXT.encode())
    capture_of_lines(folder, "../" * 20 + str(source), {5: 3})
    sonde.run("annotate", "-o", "out")
    assert (folder / f"out/{source}").is_file()
    assert "overwrite the sources" in sonde.run("annotate", "-o", "/", status=1).stderr
    capture_of_lines(folder, "src/a.c", {5: 3})
    assert "will not overwrite ./src/a.c" in sonde.run("annotate", "-o", ".", status=1).stderr
    (folder / "elsewhere").mkdir()
    (folder / "out/src").symlink_to(folder / "elsewhere")
    assert "cannot write out/src/a.c" in sonde.run("annotate", "-o", "out", status=1).stderr
    assert source.read_text() == TEXT and not os.listdir(folder / "elsewhere")


def test_mistakes_are_explained(sonde, folder):
    assert "sonde record" in sonde.run("annotate", status=1).stderr
    Builder().save(folder / "sonde.data")
    assert "no samples" in sonde.run("annotate", status=1).stderr
    capture = Builder().sample("main;parse").sample("idle", tid=11).save(folder / "profile")
    assert "did you mean 'parse'" in sonde.run("annotate", "prase", capture, status=1).stderr
    assert "no counts" in sonde.run("annotate", "idle", "-t", 10, capture, status=1).stderr
    assert "cannot open old.data" in sonde.run("annotate", "old.data", status=1).stderr
    (folder / "parse").write_text("a program with the name of a function")
    assert "Function parse in" in Listing(sonde, "parse", "profile").header
