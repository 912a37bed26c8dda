"""`sonde info`, on a capture whose every figure is known."""

import pytest

from support.capture_format import KERNEL_ONLY, TRUNCATED, Builder, Code
from support.harness import Capture


@pytest.fixture
def capture(sonde):
    made = Builder().sample("main;work", 1500).sample("work", 2, root=TRUNCATED, tid=11)
    made.sample([Code("do_exit", "[kernel]#00112233445566778899")], root=KERNEL_ONLY, pid=20)
    made.write("loss", kind=0, count=4)
    made.write("note", text="no hardware counters")
    return Capture(sonde, made.save(sonde.folder / "sonde.data", cpu_ns=16 * 10**8, exit_status=3))


def test_text(capture):
    assert capture.sonde.run("info").stdout.splitlines() == [
        "Command   ./app --fast",
        "Measured  1,503 samples of cpu-clock at 1000 Hz in 1.50 s (perf engine)",
        "Ended     the command failed with exit status 3, so this may be only part of its",
        "          work",
        "Missed    2 truncated stacks (0.1%); 4 lost records (record with a lower -F)",
        "Note      no hardware counters",
        "Stacks    1,500 whole, 2 truncated, 1 kernel-only; 3 distinct",
        "Sampled   2 processes, 3 threads, 3 functions",
        "Target    used 1.60 s of CPU time; exit status 3",
        "Recorded  2023-11-14T22:13:20Z on box (x86_64, Linux 6.1.0)",
        "Format    version 1, written by tests",
        "Images    -             /opt/demo/app",
        "          001122334455  [kernel]",
    ]


def test_json_has_the_keys_that_scripts_rely_on(capture):
    expected = {
        "engine": "perf",
        "event": "cpu-clock",
        "samples": 1503,
        "complete_stacks": 1500,
        "truncated_stacks": 2,
        "kernel_only": 1,
        "lost": 4,
        "branches": 0,
        "gaps": 0,
        "instructions": 0,
        "duration_ns": 1503 * 10**6,
        "notes": ["no hardware counters"],
        "cut_short": False,
        "format_version": 1,
        "images": [
            {"path": "/opt/demo/app", "build_id": None},
            {"path": "[kernel]", "build_id": "00112233445566778899"},
        ],
    }
    info = capture.info()
    assert {key: info[key] for key in expected} == expected
