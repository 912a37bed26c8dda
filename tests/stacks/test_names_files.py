"""Where names come from: debug files, debuginfod, and files that change while they are in use."""

import lzma
import os
import shutil
import signal

import pytest

from support.drivers.image_probe import (ask, build, build_id, chain, functions, make_old, names,
                                         opened)
from support.drivers.record import wait_until
from support.harness import need, run
from support.tools.debuginfod import debuginfod

INLINED = ["work", "middle", "innermost"]


def split(program, debug):
    """Moves the program's symbols and DWARF to `debug`, and returns the addresses of work()."""
    work = functions(program)["work"]
    debug.parent.mkdir(parents=True, exist_ok=True)
    run(["objcopy", "--only-keep-debug", program, debug])
    run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program])
    return work


def impostor(folder, *flags):
    """A program with other names at the same addresses."""
    return build(folder, "-g", "-Dwork=fake", "-Dmiddle=muddle", *flags, output="impostor")


def chains(*args, **options):
    return [chain(answer) for answer in ask(*args, **options)]


@pytest.mark.parametrize("identity", ["sha1", "none"])
@pytest.mark.parametrize("place", ["bin", "bin/.debug", "usr/lib/debug/bin"])
def test_a_debuglink_is_followed_only_to_the_right_file(folder, place, identity):
    (folder / "bin").mkdir()
    flags = ["-fno-asynchronous-unwind-tables", f"-Wl,--build-id={identity}"]
    debug = folder / place / "program.debug"
    work = split(build(folder, "-g", *flags, output="bin/program"), debug)
    assert INLINED in chains("/bin/program", work, folder)
    assert ask("/bin/program", [work.start], folder)[0]["debug_frame"]

    impostor(folder, *flags).replace(debug)
    assert set(names("/bin/program", work, folder)) == {None}
    debug.unlink()
    os.mkfifo(debug)
    assert set(names("/bin/program", work, folder)) == {None}


def test_a_build_id_is_followed_only_to_the_right_file(folder):
    program = build(folder, "-g")
    digits = build_id(program)
    debug = folder / f"usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug"
    work = split(program, debug)
    assert INLINED in chains("/program", work, folder)
    impostor(folder).replace(debug)
    assert set(names("/program", work, folder)) == {None}


def test_a_debug_file_outlives_its_deletion(folder):
    program = build(folder, "-g")
    work = split(program, folder / "program.debug")
    with opened(program) as probe:
        probe.answer(0)
        (folder / "program.debug").unlink()
        assert INLINED in [chain(probe.answer(address)) for address in work]


def test_mini_debug_info_adds_to_the_dynamic_symbols(folder):
    program = build(folder, "-rdynamic")
    code = functions(program)
    [local] = [span for name, span in code.items() if name.startswith("cloned")]
    run(["objcopy", "--only-keep-debug", "--strip-symbol=work", program, folder / "mini"])
    packed = lzma.compress((folder / "mini").read_bytes())
    for content, name in ((packed, "cloned"), (packed[:-99], None)):
        (folder / "mini.xz").write_bytes(content)
        section = f"--add-section=.gnu_debugdata={folder}/mini.xz"
        run(["objcopy", "--strip-all", section, program, folder / "stripped"])
        assert names(folder / "stripped", [code["work"].start, local.start]) == ["work", name]


def share_with_dwz(folder):
    need("dwz")
    program = build(folder, "-g")
    before = ask(program, functions(program)["work"])
    shutil.copy(program, folder / "twin")
    run(["dwz", "-m", "common", "-M", "common", "program", "twin"], cwd=folder)
    return program, before


def test_a_dwz_supplement_is_read_and_its_loss_costs_only_inlined_names(folder):
    program, before = share_with_dwz(folder)
    work = functions(program)["work"]
    assert ask(program, work) == before
    impostor(folder).replace(folder / "common")
    assert all(found == ["work"] for found in chains(program, work))


def test_debuginfod_supplies_the_debug_file_and_its_supplement(folder):
    program, before = share_with_dwz(folder)
    work = split(program, folder / "served/debug")
    common = (folder / "common").replace(folder / "served/common")
    files = {build_id(program): folder / "served/debug", build_id(common): common}
    with debuginfod(folder, files) as server:
        after = ask(program, work, env=server.environment)
    assert [answer["levels"] for answer in after] == [answer["levels"] for answer in before]


@pytest.mark.parametrize("lies", [False, True])
def test_a_server_without_the_right_file_gives_no_names(folder, lies):
    program = build(folder, "-g")
    work = split(program, folder / "elsewhere/debug")
    with debuginfod(folder, {build_id(program): impostor(folder)} if lies else {}) as server:
        assert set(names(program, work, env=server.environment)) == {None}


def test_a_stalled_download_can_be_cancelled(folder):
    program = build(folder)
    with debuginfod(folder, {}, stalls=True) as server:
        with opened(program, env=server.environment) as probe:
            print(hex(functions(program)["work"].start), file=probe.stdin, flush=True)
            wait_until(lambda: server.asked)
            probe.send_signal(signal.SIGUSR1)
            assert chain(probe.answer()) == ["work"]


def overwrite(path, other):
    with path.open("r+b") as file:
        file.write(other.read_bytes())


CHANGES = {
    "emptied": lambda path, other: os.truncate(path, 0),
    "halved": lambda path, other: os.truncate(path, path.stat().st_size // 2),
    "copied over": lambda path, other: shutil.copyfile(other, path),
    "written over": overwrite,
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_a_file_changed_in_place_never_gives_wrong_names(folder, identity, change):
    old = build(folder, "-g", f"-Wl,--build-id={identity}")
    other = impostor(folder, f"-Wl,--build-id={identity}")
    recent = folder / "recent"
    shutil.copy(old, recent)
    make_old(old)
    work = functions(old)["work"]
    for path, kept in ((recent, True), (old, False)):
        with opened(path) as probe:
            assert not probe.answer(0)["overwritten"]
            CHANGES[change](path, other)
            for address in work[::5]:
                answer = probe.answer(address)
                assert answer["overwritten"] != kept
                assert chain(answer)[0] == ("work" if kept else None)


def test_a_replaced_file_keeps_its_names_and_costs_no_descriptor(folder):
    program = build(folder, "-g")
    make_old(program)
    work = functions(program)["work"]
    with opened(program) as probe:
        probe.answer(0)
        impostor(folder).replace(program)
        assert INLINED in [chain(probe.answer(address)) for address in work]
        assert sorted(os.listdir(f"/proc/{probe.pid}/fd")) == ["0", "1", "2"]


def test_a_real_bus_error_still_ends_the_process(folder):
    program = build(folder)
    make_old(program)
    environment = os.environ | {"ASAN_OPTIONS": "handle_sigbus=0"}
    with opened(program, -signal.SIGBUS, env=environment, cwd=folder) as probe:
        probe.answer(0)
        probe.send_signal(signal.SIGBUS)
