"""Builds sonde for a guest, boots it, and runs a shell command there as root.

The command starts in this checkout, which is shared, so files written there are kept. All else
is forgotten. $SONDE names the guest's build of sonde, and $BUILD its build directory.
"""

import argparse
import shlex
import subprocess
import sys

from .build import build
from .machine import BOARDS, GuestError, Machine
from .system import CHECKOUT, System


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m scripts.guest", description=__doc__)
    parser.add_argument("arch", choices=BOARDS)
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
    system = System(args.arch)
    machine = Machine(system, args.cpus, None if args.host_clock else 0, args.append,
                      tuple(shlex.split(args.qemu)))
    try:
        system.prepare()
        folder = build(system).name
        script = f'export BUILD={folder} SONDE="$PWD/{folder}/sonde"\n{args.command}'
        with open(sys.stdout.fileno(), "wb", buffering=0, closefd=False) as output:
            return machine.boot(script, CHECKOUT, output, args.timeout)
    except FileNotFoundError as error:
        sys.exit(f"guest: {error}\n  install the tools with: scripts/packages install build guest")
    except subprocess.CalledProcessError as error:
        sys.exit(f"guest: {error.cmd[0]} failed; its messages are above")
    except GuestError as error:
        sys.exit(f"guest: {error}")


if __name__ == "__main__":
    sys.exit(main())
