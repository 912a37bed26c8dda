"""The Debian package, in a Debian that has nothing else."""

import re

import pytest

from roots import LONG_S, debian_root
from support.harness import need, run
from trial import assert_profiles_sqlite

ENABLED = "etc/systemd/system/multi-user.target.wants/sonde.service"


@pytest.fixture(scope="module")
def root(deb):
    with debian_root() as made:
        made.put(deb)
        made.install("--no-install-recommends", f"./{deb.name}", "sqlite3")
        yield made


def test_lintian_finds_no_fault(deb):
    need("lintian")
    said = run(["nice", "lintian", "--allow-root", "--fail-on", "error,warning", deb],
               status=None, timeout=LONG_S)
    assert said.returncode == 0, said.stdout + said.stderr


def test_its_dependencies_are_enough_to_profile(root):
    assert_profiles_sqlite(root)


def test_it_has_the_manual_and_completions(root):
    files = root.sh("dpkg --listfiles sonde").split()
    for name in ("man/man1/sonde.1.gz", "man/man1/sonde-daemon.1.gz",
                 "doc/sonde/docs/guides/install.md", "doc/sonde/CHANGELOG.md",
                 "bash-completion/completions/sonde", "zsh/vendor-completions/_sonde",
                 "fish/vendor_completions.d/sonde.fish"):
        assert f"/usr/share/{name}" in files


def test_the_service_is_there_but_neither_enabled_nor_started(root):
    assert "ExecStart=/usr/bin/sonde " in root.sh("cat /lib/systemd/system/sonde.service")
    assert not (root.path / ENABLED).is_symlink()
    for script, actions in ("postinst", ["try-restart"]), ("prerm", ["stop"]):
        text = root.sh(f"dpkg-query --control-show sonde {script}")
        assert re.findall(r"deb-systemd-invoke (\S+)", text) == actions


def test_it_recommends_each_library_that_is_loaded_on_demand(root):
    recommended = root.sh("dpkg-query --show --showformat '${Recommends}' sonde")
    root.install("--no-install-recommends", *recommended.split(", "))
    named = set(re.findall(rb"(lib[\w+-]+\.so\.[\d.]+)\0",
                           (root.path / "usr/bin/sonde").read_bytes()))
    present = root.sh("ldconfig -p").encode().split()
    assert b"libpfm.so.4" in named and named <= set(present)


def test_purging_leaves_nothing(deb):
    with debian_root() as root:
        root.put(deb)
        root.install("--no-install-recommends", f"./{deb.name}")
        root.sh("dpkg --purge sonde")
        assert root.sh(r"find /etc /usr /var -name '*sonde*' -o -lname '*sonde*'") == ""
