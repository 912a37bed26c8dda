"""The tarball, where there are none of sonde's libraries, and where there is not even a libc."""

import json
import re
import shlex

import pytest

from roots import busybox_root, debian_root
from support.capture_format import Builder
from support.drivers.annotate import Listing
from support.drivers.image_probe import build_id
from support.harness import ROOT, Sonde, need, run, samples
from support.tools.debuginfod import debuginfod
from support.tools.tmux import open_terminal
from trial import assert_profiles_sqlite, stacks_of

HOME = "/opt/any where"


def unpack(tarball, root):
    home = root.path / HOME[1:]
    home.mkdir(parents=True)
    run(["tar", "--extract", "--strip-components=1", "--file", tarball, "-C", home])
    root.sh(f"ln -s '{HOME}'/bin/* /usr/bin")


def test_it_profiles_a_program_in_a_bare_debian(tarball):
    with debian_root() as root:
        root.install("--no-install-recommends", "sqlite3")
        assert not re.search(r"lib(dw|bpf|Zydis)\.so", root.sh("ldconfig -p"))
        unpack(tarball, root)
        assert_profiles_sqlite(root)
        assert HOME not in root.sh("sonde info --format json; sonde export --format folded")


@pytest.fixture(scope="module")
def bare(tarball):
    with busybox_root() as root:
        unpack(tarball, root)
        yield root


@pytest.fixture
def sonde(bare, folder):
    """The usual fixture, but each run is in the root that has only BusyBox."""
    made = Sonde(f"{HOME}/bin/sonde", folder, bare.chroot_prefix(folder))
    made.need_perf_events = Sonde(None, folder).need_perf_events
    compile = made.compile
    made.compile = lambda *args, **options: compile(*args, "-static", **options)
    return made


@pytest.mark.parametrize("engine", ["perf", "ptrace"])
def test_it_profiles_a_static_program_with_no_c_library_around(sonde, engine):
    capture = sonde.record(sonde.compile("three_to_one.c"), 1600, flags=["--engine", engine])
    stacks = capture.stacks()
    assert samples(stacks, "main", "heavy") / samples(stacks) == pytest.approx(0.75, abs=0.1)
    assert capture.report()["rows"][0]["symbol"] == "heavy"


def test_it_profiles_and_traces_busybox_in_a_pid_namespace(bare):
    stacks = stacks_of(bare, "awk 'BEGIN { for (i = 0; i < 3e6; i++) sum += i }'")
    assert {stack.comm for stack in stacks} == {"awk"} and samples(stacks) > 20
    assert "/dev/zero" in bare.sh("sonde trace -e openat,open head -c0 /dev/zero 2>&1")
    assert bare.sh("opreport --version").startswith("opreport: oprofile ")


def test_it_counts_calls(sonde):
    sonde.run("calls", "--", sonde.compile("three_to_one.c"), 7, 10)
    rows = json.loads(sonde.run("report", "--format", "json").stdout)["rows"]
    assert [row["calls"] for row in rows if row["symbol"] == "heavy"] == [7]


def test_the_target_gets_the_callers_environment(bare):
    given = "env -i LD_LIBRARY_PATH=/a GLIBC_TUNABLES=a=1:b=2 TERMINFO_DIRS= PATH=/bin"
    for command in ("record --", "trace -o /dev/null --", "stat --", "operf"):
        assert bare.sh(f"{given} sonde {command} env") == bare.sh(f"{given} env"), command


def test_it_reports_without_proc(bare):
    bare.sh("sonde record -- true; umount /proc; sonde info")


def test_a_launcher_that_was_copied_away_says_what_to_do(bare):
    said = bare.sh(f"cp '{HOME}/bin/sonde' /tmp; ! /tmp/sonde 2>&1")
    assert "keep bin/ and lib/ together" in said


def test_doctor_does_not_take_the_carried_libc_for_the_systems(sonde):
    assert "a libc of its own" in sonde.run("doctor").stdout


def test_libpfm_is_carried(sonde):
    sonde.need_perf_events()
    sonde.run("stat", "-e", "perf::PERF_COUNT_SW_PAGE_FAULTS", "true")


def test_debuginfod_is_carried(sonde, folder):
    need("objcopy")
    program = sonde.compile("three_to_one.c", "-g")
    run(["objcopy", "--only-keep-debug", program, folder / "served"])
    run(["objcopy", "--strip-all", program])
    with debuginfod(folder, {build_id(program): folder / "served"}) as server:
        assert samples(sonde.record(program, env=server.environment).stacks(), "main", "heavy") > 0


def test_everything_carried_has_its_notice(bare):
    licences = bare.path / HOME[1:] / "share/doc/sonde/licences"
    packages = re.findall(r"^(\S+) +apt-get source \S+=", (licences / "README").read_text(), re.M)
    assert {"libc6", "libdw1", "libbpf1", "libiberty-dev", "libpfm4"} < set(packages)
    for package in packages:
        terms = (licences / f"{package}.copyright").read_text(errors="replace")
        for name in re.findall(r"/usr/share/(common-licenses/[\w.-]*\w)", terms):
            assert (licences / name).is_file(), package
    assert (licences.parent / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()


def test_capstone_is_carried(sonde):
    sonde.record(sonde.compile("three_to_one.c"), output="sonde.data")
    assert Listing(sonde, "-a", "--all", "heavy")["ret"]


@pytest.mark.parametrize("settings, shown", [("", "größe_日本"), ("LC_ALL=C", "gr??e_??")])
def test_ncurses_terminfo_and_a_locale_are_carried(sonde, folder, settings, shown):
    capture = Builder().sample(["main", "größe_日本"], 20).save(folder / "wide.data")
    with open_terminal(sonde) as terminal:
        terminal.top(capture, before=settings)
        assert f"  {shown} " in terminal.see("1/2", "quit")
        assert terminal.quit() == 0


def test_the_daemon_records_and_saves(daemon):
    daemon.start("--slice", "1s")
    daemon.work("first", 3000)
    daemon("save", "one")
    daemon.work("second", 100)
    daemon("stop")
    assert (daemon.programs("one"), daemon.programs()) == ({"first"}, {"second"})


def test_oprof_start_starts_the_daemon(daemon):
    daemon.opcontrol(f"--session-dir={daemon.dir}", f"--cgroup={daemon.group}", "--no-vmlinux")
    with open_terminal(daemon.sonde) as terminal:
        terminal.launch("oprof_start", before=f"export HOME={shlex.quote(daemon.env['HOME'])};")
        terminal.see("not running", str(daemon.group))
        terminal.press("s")
        terminal.see("Profiler running")
        assert terminal.quit() == 0
    assert daemon.opcontrol("--status").stdout.startswith("Daemon running")
