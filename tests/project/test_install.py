"""`make install` and the tarball, in brief. tests/install/ tries them in fresh roots."""

import json
import os
import re
import sys

import pytest

from support.harness import BINARY, ROOT, Sonde, need, run, samples

BUILD = BINARY.parent


@pytest.fixture(scope="module")
def prefix():
    """The build's own prefix. Any other would reconfigure the build while other tests use it."""
    need("meson", "make")
    if not os.access(BUILD / "meson-logs", os.W_OK):
        pytest.skip(f"{BUILD} is not a build directory that we may write to")
    options = json.loads(run(["meson", "introspect", "--buildoptions", BUILD]).stdout)
    return next(option["value"] for option in options if option["name"] == "prefix")


def make(*words, **options):
    return run(["make", "-C", ROOT, "--assume-old=all", f"BUILD={BUILD}", *words],
               env=os.environ | {"MAKEFLAGS": ""}, **options)


def test_uninstall_removes_what_install_added_and_nothing_else(prefix, folder):
    stage = folder / "a stage"
    top = stage / prefix.lstrip("/")
    where = (f"PREFIX={prefix}", f"DESTDIR={stage}")
    make("install", *where)
    assert run([top / "bin/opreport", "--version"]).stdout.startswith("opreport: oprofile ")
    unit = (top / "lib/systemd/system/sonde.service").read_text()
    assert f"\nExecStart={prefix}/bin/sonde daemon" in unit
    docs = top / "share/doc/sonde"
    for link in re.findall(r"\]\(([\w./-]+)[#)]", (docs / "README.md").read_text()):
        assert (docs / link).is_file()

    (top / "bin/operf").unlink()
    for name in ("operf", "other"):
        (top / "bin" / name).write_text("not sonde's")
    make("uninstall", *where)
    assert {path.name for path in stage.rglob("*") if not path.is_dir()} == {"operf", "other"}
    assert not docs.exists()


def test_a_relative_prefix_is_refused(prefix, folder):
    assert "absolute path" in make("install", "PREFIX=~/.local", f"DESTDIR={folder}",
                                   status=2).stderr
    assert not os.listdir(folder)


def test_the_package_has_the_programs_version_and_build_needs(sonde):
    version = sonde.run("--version").stdout.split()[1]
    assert (ROOT / "debian/changelog").read_text().startswith(f"sonde ({version}) ")
    depends = re.search(r"Build-Depends:.*\n((?: .*\n)+)", (ROOT / "debian/control").read_text())
    listed = set(run([ROOT / "scripts/packages", "list", "build"]).stdout.split())
    assert listed - set(re.findall(r"^ ([^\s,]+)", depends[1], re.M)) <= {
        "gcc", "libc6-dev", "make"}  # every Debian build has these


def test_the_tarball_works_when_moved_and_leaves_no_mark_on_the_target(prefix, folder):
    need("dpkg-query", "readelf", "strip")
    if not os.path.exists("/usr/share/doc/libc6/copyright"):
        pytest.skip("this system has no licence notices to carry")
    run([sys.executable, ROOT / "scripts/tarball.py", BUILD, "--folder", folder / "made"])
    home = (folder / "made").rename(folder / "moved: $LIB; here")
    (folder / "sonde").symlink_to(home / "bin/sonde")
    sonde = Sonde(folder / "sonde", folder)
    assert run([home / "bin/opreport", "--version"]).stdout.startswith("opreport: oprofile ")
    assert "apt-get source elfutils=" in (home / "share/doc/sonde/licences/README").read_text()

    ptrace = ["--engine", "ptrace"]
    capture = sonde.record(sonde.compile("three_to_one.c"), flags=ptrace)
    assert samples(capture.stacks(), "main", "heavy") > 0

    # What is meant for the target's loader must reach it, and must not affect sonde's loader.
    (folder / "libdw.so.1").write_text("not a library")
    env = os.environ | {"LD_LIBRARY_PATH": str(folder), "LD_PRELOAD": "libm.so.6", "LOCPATH": "/a"}
    script = ("sh", "-c", "cat /proc/$$/environ; ls /proc/$$/fd; cat /proc/$PPID/maps >maps")
    alone = run(script, cwd=folder, env=env).stdout
    assert sonde.record(*script, flags=ptrace, env=env).recording.stdout == alone
    loaded = re.findall(r" r-xp .*?(/.*)", (folder / "maps").read_text())
    assert {os.path.dirname(path) for path in loaded} == {f"{home}/lib/sonde"}
