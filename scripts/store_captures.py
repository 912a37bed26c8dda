"""Records a small capture of each kind into a new folder of tests/stored, with its reports."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1] / "tests"
# In namespaces of its own, so that the captures tell nothing of the machine's names and paths.
RECORD = """
hostname example
mount -t tmpfs none /srv
cp "$0" "$1/programs/three_to_one.c" "$1/stored/bare.c" /srv
cd /srv
export HOME=/srv PATH=/srv:/usr/bin LC_ALL=C
gcc -g -O2 -o demo three_to_one.c
gcc -g -O1 -static -nostdlib -e entry -Wl,-z,noseparate-code -o bare bare.c
sonde record -o samples.data -e cpu-clock,page-faults ./demo 100
sonde record -o timer.data --engine ptrace ./demo 100
sonde record -o wall.data --wall sh -c './demo 30; sleep 0.03'
sonde trace --stacks -e openat,read,execve --save trace.data -o /dev/null \
    cat /dev/null /missing || true
sonde calls -o calls.data ./bare || true
sonde branches -o branches.data ./bare || true
sonde branches -o excerpts.data --sample 100 ./bare || true
sonde archive calls.data -o archive.data
perf record -N -o perf.data -e cpu-clock -F 999 --call-graph dwarf ./demo 100
sonde import perf.data -o imported.data
sonde operf -e TIMER --separate-thread ./demo 100
cp oprofile_data/samples/current/*.data operf.data
sonde record -o whole.data -F 50 ./demo 3000
head -c -20 whole.data >cut.data
rm perf.data whole.data
cp ./*.data "$2"
"""
FOR_ALL = ["info --format json", "report --format json", "export --format folded"]
FOR_SOME = {
    "samples": ["report --format json -e page-faults", "report --format json --by line"],
    "wall": ["export --format folded --off-cpu"],
    "trace": ["trace --format json -i"],
    "calls": ["report --format json --by line"],
    "branches": ["branches --format json -n 5 -i"],
    "excerpts": ["branches --format json -n 5 -i"],
}


def report(sonde: Path, capture: Path, command: str) -> object:
    text = subprocess.run([sonde, *command.split(), capture.name], cwd=capture.parent, check=True,
                          stdout=subprocess.PIPE, text=True).stdout
    if "json" not in command:
        return text.splitlines()
    lines = text.splitlines() if command.endswith("-i") else [text]
    return [json.loads(line) for line in lines]


def main() -> None:
    sonde, folder = (Path(word).resolve() for word in sys.argv[1:])
    folder.mkdir()
    try:
        subprocess.run(["unshare", "-mu", "sh", "-ec", RECORD, sonde, TESTS, folder], check=True)
    except subprocess.CalledProcessError:
        shutil.rmtree(folder)
        raise
    for capture in folder.iterdir():
        capture.chmod(0o644)
        commands = FOR_ALL + FOR_SOME.get(capture.stem, [])
        lines = (f"{json.dumps(each)}: {json.dumps(report(sonde, capture, each))}"
                 for each in commands)
        capture.with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
