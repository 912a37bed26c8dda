"""Builds sonde for a guest, boots it, and runs a shell command there as root.

The command starts in this checkout, which is shared, so files written there are kept. All else
is forgotten. $SONDE names the guest's build of sonde, and $BUILD its build directory.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .system import CHECKOUT, System


@dataclass
class Machine:
    cpu: str  # as gcc, Meson and QEMU name it
    console: str
    board: str


MACHINES = {
    "arm64": Machine("aarch64", "ttyAMA0", "-machine virt -cpu cortex-a72"),
    "amd64": Machine("x86_64", "ttyS0", "-machine q35 -cpu qemu64"),
}

CROSS_FILE = """
[binaries]
c = ['{triple}-gcc', '--sysroot={root}']
ar = '{triple}-ar'
strip = '{triple}-strip'
pkgconfig = 'pkg-config'

[properties]
sys_root = '{root}'
pkg_config_libdir = ['{root}/usr/lib/{triple}/pkgconfig', '{root}/usr/share/pkgconfig']

[host_machine]
system = 'linux'
cpu_family = '{cpu}'
cpu = '{cpu}'
endian = 'little'
"""


def build(system: System, machine: Machine) -> Path:
    """Builds sonde and its unit tests against the guest's libraries."""
    folder = CHECKOUT / f"build-{system.arch}"
    if not (folder / "build.ninja").exists():
        cross = system.home / "cross.ini"
        triple = f"{machine.cpu}-linux-gnu"
        cross.write_text(CROSS_FILE.format(triple=triple, root=system.root, cpu=machine.cpu))
        subprocess.run(["meson", "setup", "--cross-file", cross, folder, CHECKOUT], check=True,
                       stdout=sys.stderr)
    subprocess.run(["ninja", "--quiet", "-C", folder, "all", "meson-test-prereq"], check=True,
                   stdout=sys.stderr)
    return folder


def job_script(folder: Path, command: str) -> str:
    checkout = shlex.quote(str(CHECKOUT))
    return f"""
        mkdir -p {checkout} &&
        mount -t 9p -o trans=virtio,msize=512000,cache=mmap checkout {checkout} &&
        cd {checkout} || exit
        export BUILD={folder.name} SONDE="$PWD/{folder.name}/sonde"
        sh -c {shlex.quote(command)} 3>&-
        status=$?
        sync
        exit $status
    """


def qemu_argv(system: System, machine: Machine, job: Path, args: argparse.Namespace) -> list[str]:
    def escaped(path: Path) -> str:
        return str(path).replace(",", ",,")

    # Time that follows the instruction count is the same however slow or busy the host is, and
    # it makes arm64's emulated cycle counter deliver every sample.
    clock = [] if args.host_clock else ["-icount", "shift=0,sleep=off"]
    kernel_options = f"console={machine.console} panic=-1 quiet {args.append}"
    share = "local,security_model=none,multidevs=remap"
    return [
        f"qemu-system-{machine.cpu}", *machine.board.split(), "-accel", "tcg", *clock,
        "-smp", str(args.cpus), "-m", "2048", "-nodefaults", "-display", "none", "-no-reboot",
        "-kernel", str(system.kernel), "-initrd", str(system.initramfs), "-append", kernel_options,
        "-drive", f"file={escaped(system.disk)},format=raw,if=virtio,snapshot=on",
        "-virtfs", f"{share},mount_tag=job,path={escaped(job)}",
        "-virtfs", f"{share},mount_tag=checkout,path={escaped(CHECKOUT)}",
        "-serial", f"file:{job}/console",
        "-chardev", "file,id=output,path=/dev/stdout",
        "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=output",
        *shlex.split(args.qemu),
    ]


def boot(system: System, machine: Machine, script: str, args: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory(prefix="sonde-guest-") as name:
        job = Path(name)
        (job / "script").write_text(script)
        for file in ("status", "console"):
            (job / file).touch()
        qemu = qemu_argv(system, machine, job, args)
        with subprocess.Popen(["timeout", "--foreground", str(args.timeout), *qemu], bufsize=0,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
            assert process.stdout
            with open(sys.stdout.fileno(), "wb", buffering=0, closefd=False) as output:
                shutil.copyfileobj(process.stdout, output)
        if status := (job / "status").read_text().strip():
            return int(status)
        print((job / "console").read_text(errors="replace")[-4000:], file=sys.stderr)
    timed_out = process.returncode == 124
    sys.exit("guest: out of time; raise --timeout" if timed_out else
             "guest: it stopped before the command ended; its console is above")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m scripts.guest", description=__doc__)
    parser.add_argument("arch", choices=MACHINES)
    parser.add_argument("command", help="a shell command")
    parser.add_argument("--cpus", type=int, default=1)
    parser.add_argument("--host-clock", action="store_true",
                        help="follow the host's clock, not the count of instructions")
    parser.add_argument("--append", default="sysctl.kernel.perf_event_paranoid=2",
                        help="kernel options (default: %(default)s; Debian's own value is 3)")
    parser.add_argument("--qemu", default="",
                        help="more QEMU options, as in --qemu='-cpu cortex-a72,pmu=off'")
    parser.add_argument("--timeout", type=int, default=3600, metavar="SECONDS")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    system, machine = System(args.arch), MACHINES[args.arch]
    try:
        system.prepare()
        folder = build(system, machine)
    except FileNotFoundError as error:
        sys.exit(f"guest: {error}\n  install the tools with: scripts/packages install build guest")
    except subprocess.CalledProcessError as error:
        sys.exit(f"guest: {error.cmd[0]} failed; its messages are above")
    return boot(system, machine, job_script(folder, args.command), args)


if __name__ == "__main__":
    sys.exit(main())
