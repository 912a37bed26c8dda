"""Fresh root file systems. A script in one has its own mount and PID namespaces, so no mount or
process outlives it.
"""

import contextlib
import fcntl
import os
import platform
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.harness import need, run

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sonde/install"
LONG_S = 3 * 3600  # enough for every test on a slow machine
UNSHARE = ("nice", "unshare", "--mount", "--pid", "--fork", "--kill-child")
# Moving the root's mount to / makes it a container's root. In a mere chroot, the kernel would
# refuse user namespaces. The inner shell stays as process 1, which ignores ordinary signals.
ENTER = """
mount --bind "$0" "$0"
cd "$0"
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount --rbind /dev dev
mount --move . /
exec chroot . /usr/bin/env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    DEBIAN_FRONTEND=noninteractive sh -ec "$1; exit"
"""
# A plain chroot, which keeps the caller's processes, cgroups, environment and temporary files.
CHROOT = """
for shared in /dev /proc /sys "$1"; do
    mkdir -p "$0$shared"
    mount --rbind "$shared" "$0$shared"
done
exec chroot "$0" sh -c 'cd "$0"; exec "$@"' "$@"
"""


@dataclass
class Root:
    path: Path

    def sh(self, script, **options):
        """Runs a script as root in /root, and returns what it printed."""
        argv = [*UNSHARE, "sh", "-ec", ENTER, self.path, f"cd; {script.strip()}"]
        done = run(argv, status=None, timeout=LONG_S, **options)
        assert done.returncode == 0, f"{script}\n{done.stdout[-8000:]}\n{done.stderr[-8000:]}"
        return done.stdout

    def chroot_prefix(self, folder):
        """The prefix that runs a command in this root, in a folder that is shared with the host."""
        return ("unshare", "--mount", "sh", "-ec", CHROOT, self.path, folder)

    def put(self, *files):
        for file in files:
            shutil.copy(file, self.path / "root")

    def install(self, *packages):
        self.sh(f"apt-get -qq update; apt-get -qq install {' '.join(packages)}")


def mirror():
    """The Debian release of this machine, and where its apt gets that."""
    release = platform.freedesktop_os_release().get("VERSION_CODENAME")
    uris = run(["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian",
                f"Codename: {release}"]).stdout.split()
    if not uris:
        pytest.skip("apt knows no Debian mirror here: run `apt-get update`")
    return release, uris[0]


def base_system():
    """A minimal Debian, from the cache if it is there."""
    need("debootstrap", "apt-get")
    release, uri = mirror()
    base, partial = CACHE / release, CACHE / "partial"
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not base.exists():
            shutil.rmtree(partial, ignore_errors=True)
            run([*UNSHARE, "--mount-proc", "debootstrap", "--variant=minbase", release, partial,
                 uri], timeout=LONG_S)
            for archive in partial.glob("var/cache/apt/archives/*.deb"):
                archive.unlink()
            partial.rename(base)
    return base


@contextlib.contextmanager
def empty_root():
    need("unshare", "chroot")
    if os.geteuid() != 0 or run([*UNSHARE, "true"], status=None).returncode:
        pytest.skip("needs root, and namespaces")
    CACHE.mkdir(parents=True, exist_ok=True)
    # Not in /tmp, which may be small, or forbid programs.
    with tempfile.TemporaryDirectory(prefix="root-", dir=CACHE) as name:
        path = Path(name)
        path.chmod(0o755)
        for folder in ("dev", "proc", "root", "sys", "tmp"):
            (path / folder).mkdir()
        yield Root(path)


@contextlib.contextmanager
def debian_root():
    with empty_root() as root:
        run(["cp", "-a", f"{base_system()}/.", root.path], timeout=LONG_S)
        for file in ("etc/hosts", "etc/resolv.conf"):
            shutil.copy(f"/{file}", root.path / file)
        proxies = run(["apt-config", "dump", "Acquire::http", "Acquire::https"]).stdout
        (root.path / "etc/apt/apt.conf.d/host").write_text(proxies)
        # What is about to be thrown away need not reach the disk.
        (root.path / "etc/dpkg/dpkg.cfg.d/quick").write_text("force-unsafe-io\n")
        yield root


@contextlib.contextmanager
def busybox_root():
    """No loader, C library or /etc: one static program."""
    need("apt-get", "dpkg-deb")
    with empty_root() as root:
        scratch = root.path / "tmp"
        run(["apt-get", "-qq", "download", "busybox-static"], cwd=scratch)
        run(["dpkg-deb", "--extract", next(scratch.glob("*.deb")), scratch])
        (root.path / "usr/bin").mkdir(parents=True)
        shutil.move(next(scratch.glob("**/bin/busybox")), root.path / "usr/bin")
        run(["chroot", root.path, "/usr/bin/busybox", "--install", "/usr/bin"])
        (root.path / "bin").symlink_to("usr/bin")
        run(["find", scratch, "-mindepth", "1", "-delete"])
        yield root
