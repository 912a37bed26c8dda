"""A Debian system for one architecture, unpacked from apt's mirror into the user's cache.

Nothing is installed on the host: apt keeps its state in the cache, and no package's scripts run.
"""

import fcntl
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
INIT = Path(__file__).with_name("init")
# Enough to reach the disk, the shared folders and the output port.
BOOT_MODULES = ["virtio_pci", "virtio_blk", "virtio_console", "9pnet_virtio", "9p", "ext4"]
# Only the host runs these, and they are large.
HOST_TOOLS = {"clang"}
# What the packages' scripts would have made.
COPIES = {
    "etc/passwd": "usr/share/base-passwd/passwd.master",
    "etc/group": "usr/share/base-passwd/group.master",
    "usr/bin/awk": "usr/bin/mawk",
}


def run(*argv: str | Path) -> str:
    return subprocess.run(argv, check=True, text=True, stdout=subprocess.PIPE).stdout


def keep_links_inside(root: Path) -> None:
    """A cross linker would follow an absolute link out of the tree, to the host's library."""
    for link in filter(Path.is_symlink, root.rglob("*")):
        target = link.readlink()
        if target.is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))


@dataclass
class System:
    arch: str  # as Debian names it

    @property
    def home(self) -> Path:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return cache / "sonde/guest" / self.arch

    @property
    def root(self) -> Path:
        return self.home / "root"

    @property
    def disk(self) -> Path:
        return self.home / "disk.img"

    @property
    def initramfs(self) -> Path:
        return self.home / "initramfs.cpio"

    @property
    def kernel(self) -> Path:
        return next(self.root.glob("boot/vmlinuz-*"))

    def prepare(self) -> None:
        """Makes the system, unless the cache has one from the same packages and start-up script."""
        packages = run(CHECKOUT / "scripts/packages", "list", "build", "in-guest").split()
        packages = [package for package in packages if package not in HOST_TOOLS]
        packages += ["?essential", f"linux-image-{self.arch}"]
        recipe = "\n".join([*packages, *BOOT_MODULES, INIT.read_text()])
        self.home.mkdir(parents=True, exist_ok=True)
        with open(self.home / "recipe", "a+") as made:
            fcntl.flock(made, fcntl.LOCK_EX)
            made.seek(0)
            if made.read() == recipe:
                return
            made.truncate(0)
            print(f"Unpacking Debian for {self.arch} into {self.home}", file=sys.stderr)
            self.unpack(self.download(packages))
            self.make_initramfs()
            self.disk.unlink(missing_ok=True)
            run("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal,^metadata_csum",
                "-d", self.root, self.disk, "6G")
            made.write(recipe)

    def download(self, packages: list[str]) -> list[Path]:
        apt = self.home / "apt"
        shutil.rmtree(apt, ignore_errors=True)
        for folder in ("lists", "archives"):
            (apt / folder / "partial").mkdir(parents=True)
        # The host's hooks would act on the host's own cache, so they are dropped.
        (apt / "conf").write_text(f"""
            #clear APT::Update;
            #clear APT::Architectures;
            APT::Architecture "{self.arch}";
            APT::Architectures {{ "{self.arch}"; }};
            APT::Sandbox::User "root";
            Dir::Cache "{apt}";
            Dir::State "{apt}";
            Dir::State::status "/dev/null";
            Debug::NoLocking "true";
        """.replace("            ", ""))
        apt_get = ["apt-get", "-qq", "-c", str(apt / "conf")]
        # One unreachable source fails the update, though the others may have all that we need.
        subprocess.run([*apt_get, "update"], check=False)
        run(*apt_get, "install", "--download-only", "--no-install-recommends", *packages)
        return sorted(apt.glob("archives/*.deb"))

    def unpack(self, archives: list[Path]) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
        for archive in archives:
            run("dpkg-deb", "--extract", archive, self.root)
            archive.unlink()
        keep_links_inside(self.root)
        for copy, original in COPIES.items():
            shutil.copy(self.root / original, self.root / copy)
        # Bytecode suits any CPU, and compiling it under emulation would slow every run.
        run(sys.executable, "-m", "compileall", "-qq", "-s", self.root, "-p", "/",
            *self.root.glob("usr/lib/python3*"))

    def make_initramfs(self) -> None:
        release = self.kernel.name.removeprefix("vmlinuz-")
        run("depmod", "--basedir", self.root, release)
        steps = run("modprobe", "--dirname", self.root, "--set-version", release, "--config",
                    "/dev/null", "--show-depends", "--all", *BOOT_MODULES).splitlines()
        modules = dict.fromkeys(Path(step.split()[1]) for step in steps if "insmod" in step)
        tree = self.home / "initramfs"
        shutil.rmtree(tree, ignore_errors=True)
        tree.mkdir()
        shutil.copy(INIT, tree)
        shutil.copy(self.root / "bin/busybox", tree)
        for order, module in enumerate(modules):
            shutil.copy(module, tree / f"{order:02}-{module.name}")
        with open(self.initramfs, "wb") as archive:
            subprocess.run(["cpio", "--quiet", "--create", "--format=newc"], check=True, cwd=tree,
                           input="\n".join(os.listdir(tree)).encode(), stdout=archive)
