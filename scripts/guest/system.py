"""A Debian system for one architecture, unpacked from apt's mirror into the user's cache.

Nothing is installed on the host: apt keeps its state in the cache, and no package's scripts run.
A small system has only the kernel, BusyBox and sonde's libraries. A full one can also compile
programs and run the tests. Run as a module, this unpacks the small ones ahead of their use.
"""

import fcntl
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
INIT = Path(__file__).with_name("init")
# Enough to reach the disk, the shared folders and the output port.
BOOT_MODULES = ["virtio_pci", "virtio_blk", "virtio_console", "9pnet_virtio", "9p", "ext4"]
# The parts of the kernel's package that hold those, and all that they need: 2% of it.
KERNEL_FILES = ["./boot/vmlinuz-*", "*/modules.*", "*/virtio*", "*/9p/*", "*/netfs/*",
                "*/fscache/*", "*/ext4/*", "*/jbd2/*", "*/mbcache.ko", "*/crc16.ko", "*/crc32c*"]
# Only the host runs these, and they are large.
HOST_TOOLS = {"clang"}
# What the packages' scripts would have made.
COPIES = {
    "etc/passwd": "usr/share/base-passwd/passwd.master",
    "etc/group": "usr/share/base-passwd/group.master",
}
LINKS = {"bin/sh": "busybox", "usr/bin/awk": "../../bin/busybox"}
MOUNT_POINTS = ["dev", "proc", "root", "run", "sys", "tmp"]


def run(*argv: str | Path) -> str:
    env = os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
    return subprocess.run(argv, check=True, text=True, stdout=subprocess.PIPE, env=env).stdout


def listed(purpose: str) -> list[str]:
    return run(CHECKOUT / "scripts/packages", "list", purpose).split()


def extract(archive: Path, root: Path) -> None:
    if archive.name.startswith("linux-image-"):
        run("sh", "-c", 'from=$1; shift; dpkg-deb --fsys-tarfile "$from" | tar -x "$@"', "sh",
            archive, "-C", root, "--wildcards", *KERNEL_FILES)
    else:
        run("dpkg-deb", "--extract", archive, root)
    archive.unlink()


def keep_links_inside(root: Path) -> None:
    """A cross linker would follow an absolute link out of the tree, to the host's library."""
    for link in filter(Path.is_symlink, root.rglob("*")):
        target = link.readlink()
        if target.is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))


@dataclass(frozen=True)
class System:
    arch: str  # as Debian names it
    small: bool = False

    @property
    def name(self) -> str:
        return f"{self.arch}-small" if self.small else self.arch

    @property
    def home(self) -> Path:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return cache / "sonde/guest" / self.name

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

    def packages(self) -> list[str]:
        if self.small:
            return [name for name in listed("build") if name.startswith("lib")] + listed("in-guest")
        names = listed("build") + listed("in-guest") + listed("in-full-guest") + ["?essential"]
        return [name for name in names if name not in HOST_TOOLS]

    def prepare(self) -> None:
        """Makes the system, unless the cache has one from the same packages and start-up script."""
        packages = self.packages()
        recipe = "\n".join([*packages, *BOOT_MODULES, *KERNEL_FILES, INIT.read_text()])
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
                "-d", self.root, self.disk, "1G" if self.small else "6G")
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
        # Asked for by its own name, the kernel comes without the tools that would install it.
        depends = run("apt-cache", "-c", apt / "conf", "depends", f"linux-image-{self.arch}")
        kernel = depends.partition("Depends:")[2].split()[0]
        run("env", "--chdir", apt / "archives", *apt_get, "download", kernel)
        return sorted(apt.glob("archives/*.deb"))

    def unpack(self, archives: list[Path]) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
        for folder in MOUNT_POINTS:
            (self.root / folder).mkdir(parents=True)
        for archive in archives:
            extract(archive, self.root)
        keep_links_inside(self.root)
        for copy, original in COPIES.items():
            shutil.copy(self.root / original, self.root / copy)
        for link, target in LINKS.items():
            if not (self.root / link).exists():
                (self.root / link).parent.mkdir(exist_ok=True)
                (self.root / link).symlink_to(target)
        # Bytecode suits any CPU, and compiling it under emulation would slow every run.
        for library in self.root.glob("usr/lib/python3*"):
            run(sys.executable, "-m", "compileall", "-qq", "-s", self.root, "-p", "/", library)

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


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        list(pool.map(System.prepare, [System(arch, small=True) for arch in sys.argv[1:]]))
