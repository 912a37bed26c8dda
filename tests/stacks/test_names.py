"""Names, lines and inlined frames, checked against binutils and LLVM."""

import json
import os
import random
import re
from pathlib import Path

import pytest

from support.drivers.image_probe import (ask, build, build_id, chain, functions, hex_lines, names,
                                         probe_argv)
from support.harness import need, run

AARCH64 = "aarch64-linux-gnu-gcc"


def addresses_in(ranges, count=1500):
    chooser = random.Random(1)
    return [chooser.choice(span) for span in chooser.choices(list(ranges), k=count)]


def assert_agrees_with_llvm(path, addresses, reference=None):
    """The same file and line at every level, and the same inlined functions."""
    need("llvm-symbolizer")
    argv = ["llvm-symbolizer", "--output-style=JSON", "--no-demangle", "-e", reference or path]
    expected = run(argv, input=hex_lines(addresses)).stdout.splitlines()
    deepest = 0
    for address, answer, line in zip(addresses, ask(path, addresses), expected, strict=True):
        ours, theirs = answer["levels"], json.loads(line)["Symbol"][::-1]
        where = f"{address:#x}: {ours} {theirs}"
        assert len(ours) == len(theirs), where
        for depth, (a, b) in enumerate(zip(ours, theirs)):
            assert a["line"] == b["Line"], where
            # LLVM repeats a relative compilation folder.
            file = os.path.normpath(a["file"] or "")
            assert not a["line"] or os.path.normpath(b["FileName"]).endswith(file), where
            assert not b["StartLine"] or a["declared_line"] == b["StartLine"], where
            aliased = b["FunctionName"].startswith(("__GI_", "*"))
            assert depth == 0 or aliased or a["name"] == b["FunctionName"], where
        deepest = max(deepest, len(ours))
    assert deepest >= 3


def system_libc():
    return Path(run(["gcc", "-print-file-name=libc.so.6"]).stdout.strip()).resolve()


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-gdwarf-4"),
        ("gcc", "-gdwarf-5 -flto"),
        ("gcc", "-g -gdwarf64 -no-pie"),
        ("gcc", "-g -gz=zlib"),
        ("gcc", "-g -gz=zlib-gnu"),
        ("gcc", "-gdwarf-4 -gsplit-dwarf"),
        ("gcc", "-gdwarf-5 -gsplit-dwarf"),
        ("clang", "-gdwarf-4"),
        ("clang", "-gdwarf-5 -ffunction-sections"),
        ("clang", "-gdwarf-5 -gsplit-dwarf"),
        (AARCH64, "-g"),
    ],
)
def test_lines_and_inlined_calls_agree_with_llvm(folder, compiler, flags):
    build(folder, "-c", *flags.split(), compiler=compiler, output="unit.o")
    program = build(folder, *flags.split(), compiler=compiler, source=folder / "unit.o")
    # LLVM 14 misreads the ranges in a .dwo file, so it gets the same code with its DWARF whole.
    unsplit = flags.replace("-gsplit-dwarf", "").split()
    whole = build(folder, *unsplit, compiler=compiler, output="whole")
    code = functions(program)
    assert_agrees_with_llvm(program, [*code["work"], *code["main"]], whole)
    chains = [chain(answer) for answer in ask(program, code["work"])]
    assert ["work", "middle", "innermost"] in chains


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_agrees_with_llvm(folder, compiler):
    program = build(folder, "-g", source="templates.cc", compiler=compiler)
    assert_agrees_with_llvm(program, addresses_in(functions(program).values()))


def test_libc_agrees_with_llvm():
    libc = system_libc()
    digits = build_id(libc)
    debug = Path(f"/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug")
    if not debug.exists():
        pytest.skip("libc6-dbg is not installed")
    assert_agrees_with_llvm(libc, addresses_in(functions(debug).values()))


def test_zstd_sections_are_read(folder):
    program = build(folder, "-g")
    run(["objcopy", "--compress-debug-sections=zstd", program, folder / "packed"])
    assert_agrees_with_llvm(folder / "packed", functions(program)["work"], program)


def test_a_unit_missing_from_aranges_is_found(folder):
    build(folder, "-g", "-c", "-Dmain=other_main", "-Dwork=other", output="listed.o")
    program = build(folder, "-g", "listed.o", compiler="clang")
    code = functions(program)
    assert_agrees_with_llvm(program, [*code["other"], *code["work"]])


def test_discarded_code_gives_live_code_no_name_or_line(folder):
    """The linker moves its DWARF to address 0, from where it overlaps live code."""
    source = folder / "dead.c"
    dead = "volatile int v;\nvoid dead(void) {\n" + "v++;\n" * 1000 + "}\n"
    source.write_text("int main(int n) { return n * n + 5; }\n" + dead)
    program = build(folder, "-g", "-ffunction-sections", "-Wl,--gc-sections", source=source)
    code = functions(program)
    for name in ("main", "_start"):
        for answer in ask(program, code[name]):
            assert chain(answer) == [name] and answer["levels"][0]["line"] in (0, 1)


def test_dwarf_names_a_function_that_has_no_symbol(folder):
    program = build(folder, "-g")
    work = functions(program)["work"]
    run(["objcopy", "--strip-all", "--keep-section=.debug_*", program])
    [answer] = ask(program, [work[-1]])
    assert (answer["symbol"], chain(answer)[0], answer["start"]) == (None, "work", work.start)


def test_clones_and_cold_parts_have_their_function_s_name(folder):
    program = build(folder)
    clones = {name: code for name, code in functions(program).items() if "." in name}
    assert clones
    for name, code in clones.items():
        [answer] = ask(program, [code[-1]])
        assert (chain(answer), answer["start"]) == ([name.split(".")[0]], code.start)


def test_a_go_function_may_be_called_cold(folder):
    program = build(folder)
    start = functions(program)["work"].start
    go = [f"--add-section=.go.buildinfo={__file__}", "--redefine-sym=work=main.cold"]
    run(["objcopy", *go, program])
    assert names(program, [start]) == ["main.cold"]


def test_the_familiar_alias_wins():
    libc = system_libc()
    current = {name.split("@@")[0]: code for name, code in functions(libc, "-D").items()}
    wanted = "malloc free calloc read write lseek mmap fopen raise pthread_mutex_lock".split()
    assert names(libc, [current[name].start for name in wanted]) == wanted


@pytest.mark.parametrize("compiler, flags", [("gcc", ()), (AARCH64, ()), ("clang", ("-m32",))])
def test_a_name_goes_only_to_addresses_inside_its_symbol(folder, compiler, flags):
    if flags:
        flags += ("--target=i386-linux-gnu", "-fuse-ld=lld")
        need("ld.lld")
    library = build(folder, "-shared", "-nostdlib", *flags, source="bounds.s", compiler=compiler)
    start = functions(library)["sized"].start
    expected = ["sized", "sized", None, "unsized", "unsized", "outer", "inner", "outer", "last"]
    expected = [name for name in [*expected, None] for _ in range(16)]
    assert names(library, range(start, start + len(expected))) == expected


@pytest.mark.parametrize(
    "flags, table",
    [
        ("", "eh_frame"),
        ("-Wl,--no-eh-frame-hdr", "eh_frame"),
        ("-g -fno-asynchronous-unwind-tables", "debug_frame"),
        ("-g -gz -fno-asynchronous-unwind-tables", "debug_frame"),
    ],
)
def test_a_stripped_function_has_the_range_of_its_cfi(folder, flags, table):
    program = build(folder, *flags.split())
    code = functions(program)
    run(["objcopy", "--strip-all", "--keep-section=.debug_frame", program])
    for span in (code["work"], code["main"]):
        for answer in ask(program, span):
            assert answer[table] and answer["has_cfi"] and chain(answer) == [None]
            assert answer["cfi"] == [answer["start"], answer["size"]] == [span.start, len(span)]
    [after] = ask(program, [code["_start"].stop])
    if not after["has_cfi"]:
        assert after["cfi"][0] == after["start"] == code["_start"].stop and after["size"] == 1


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", ""),
        ("gcc", "-Wl,-z,now -no-pie"),
        ("gcc", "-fuse-ld=lld"),
        ("clang", "--target=x86_64-linux-gnu -fcf-protection -Wl,-z,ibtplt"),
        (AARCH64, ""),
    ],
)
def test_plt_stubs_are_named_as_objdump_names_them(folder, compiler, flags):
    if "x86_64" in flags and os.uname().machine != "x86_64":
        pytest.skip("needs x86-64")
    need(*["ld.lld"] * ("lld" in flags))
    program = build(folder, "-s", *flags.split(), compiler=compiler)
    objdump = "aarch64-linux-gnu-objdump" if compiler == AARCH64 else "objdump"
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", run([objdump, "-d", program]).stdout, re.M)
    assert "puts@plt" in dict(stubs).values()
    assert names(program, [int(at, 16) + 4 for at, _ in stubs]) == [name for _, name in stubs]


@pytest.mark.parametrize("compiler", ["gcc", AARCH64])
def test_a_stub_for_an_indirect_function_has_its_name(folder, compiler):
    program = build(folder, "-static", compiler=compiler)
    plt = re.search(r" \.i?plt +\w+ +(\w+) \w+ (\w+)", run(["readelf", "-SW", program]).stdout)
    start, size = (int(field, 16) for field in plt.groups())
    assert {"strlen@plt", "memcpy@plt"} <= set(names(program, range(start, start + size, 8)))


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
@pytest.mark.parametrize("mode", ["file", "loaded"])
def test_names_and_cfi_need_no_section_headers(folder, mode, hash_style):
    library = build(folder, "-shared", "-fPIC", f"-Wl,--hash-style={hash_style}")
    code = functions(library, "-D")
    [before] = ask(library, [code["work"][5]])
    content = bytearray(library.read_bytes())
    content[0x28:0x30], content[0x3C:0x40] = bytes(8), bytes(4)  # e_shoff; e_shnum, e_shstrndx
    library.write_bytes(content)
    assert names(library, [span.start for span in code.values()], mode=mode) == list(code)
    assert ask(library, [code["work"][5]], mode=mode) == [before] and before["eh_frame"]


# Only the usual path is answered through BPF, where that is allowed.
@pytest.mark.parametrize("path", ["/proc/kallsyms", "/proc/./kallsyms"])
def test_kernel_functions_have_the_names_in_kallsyms(path):
    text = Path(path).read_text() if os.path.exists(path) else ""
    pattern = r"^(\w+) T (vfs_\w+|schedule|__(?:x64|arm64)_sys_sched_yield)$"
    starts = {name: int(at, 16) for at, name in re.findall(pattern, text, re.M)}
    if not any(starts.values()):
        pytest.skip("the kernel hides its addresses")
    *answers, nowhere = ask(path, [*(at + 1 for at in starts.values()), 4096], mode="kernel")
    assert {chain(answer)[0]: answer["start"] for answer in answers} == starts
    assert nowhere == {}


@pytest.mark.parametrize(
    "compiler, flags",
    [("gcc", "-g"), ("clang", "-g -fno-asynchronous-unwind-tables"), ("gcc", "-gdwarf-4 -gz")],
)
def test_damaged_files_never_crash_or_hang(folder, compiler, flags):
    program = build(folder, *flags.split(), compiler=compiler)
    code = functions(program).values()
    addresses = range(min(c.start for c in code) - 96, max(c.stop for c in code), 7)
    opened = run(probe_argv("mutate", program, 2000), input=hex_lines(addresses)).stdout
    assert 1000 < int(opened) < 2000


@pytest.mark.parametrize("content", [b"", b"#!/bin/sh\n" * 20, b"\x7fELF\2\1\1" + bytes(100)])
def test_a_file_that_is_not_a_program_is_refused(folder, content):
    (folder / "junk").write_bytes(content)
    refusal = run(probe_argv("file", folder / "junk"), status=1).stderr
    assert refusal == f"{folder}/junk is not a valid ELF program or library\n"
