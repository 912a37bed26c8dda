"""`sonde export --format sysprof`, as libsysprof-capture reads it."""

import collections

from support.capture_format import Builder
from support.synthetic.exact_captures import calls
from support.synthetic.hostile_names import ESCAPED_NAMES, hostile_capture
from support.synthetic.sampled_captures import random_samples, running_and_waiting, three_calls
from support.targets.three_to_one import assert_three_to_one, sample_three_to_one


def test_three_to_one(sonde, sysprof):
    program, capture = sample_three_to_one(sonde)
    program.unlink()
    frames = sysprof(capture.path)
    assert len(frames["sample"]) == capture.info()["samples"]
    totals = collections.Counter(name for sample in frames["sample"] for name in sample[2:])
    assert_three_to_one(totals["heavy"], totals["light"], capture)
    assert totals["spin"] > totals["heavy"]
    assert [name for _, name in frames["process"]] == ["three_to_one"]


def test_every_stack_arrives(folder, sysprof):
    truth = random_samples(folder / "sonde.data")
    frames = sysprof()
    marked = {"schedule": "schedule_[k]"}
    assert collections.Counter(sample[1:] for sample in frames["sample"]) == {
        tuple(marked.get(name, name) for name in stack): count for stack, count in truth.items()
    }
    assert frames["date"] == [("2023-11-14T22:13:20Z",)]
    assert any("truncated stacks" in text for _, text in frames["log"])


def test_what_does_not_fit_a_frame_is_marked(folder, sysprof):
    made = Builder(command="x" * 70000).sample(["main"] + ["again"] * 8185)
    made.sample(["main"] + ["again"] * 8185 + ["leaf"]).sample(["x" + "é" * 40000])
    frames = sysprof(made.save(folder / "sonde.data"))
    whole, cut, (name,) = (sample[2:] for sample in frames["sample"])
    assert whole == ("main", *["again"] * 8185)
    assert cut == ("[truncated]", *["again"] * 8184, "leaf")
    assert "no room for the outer frames of 1 sample" in frames["said"]
    assert name == "x" + "é" * 32255 + "..."


def test_a_long_wait_is_a_sample_for_each_tick(folder, sysprof):
    frames = sysprof(running_and_waiting(folder / "sonde.data"))
    assert frames["sample"] == [
        (0, 10, "main"), *((ms * 10**6, 10, "main", "[waiting]") for ms in (1, 2, 3))
    ]


def test_system_calls_are_samples_and_marks(sonde, sysprof):
    frames = sysprof(three_calls(sonde.folder / "sonde.data"))
    assert [sample[3] for sample in frames["sample"]] == ["read_[k]", "read_[k]", "close_[k]"]
    assert frames["mark"][2] == (7 * 10**6, 5 * 10**6, "close")
    assert "drop --weight" in sonde.run("export", "-f", "sysprof", "--weight=time", status=1).stderr


def test_no_samples(folder, sysprof):
    frames = sysprof(Builder().save(folder / "sonde.data"))
    assert not frames["sample"] and "0 samples" in frames["log"][1][1]


def test_exact_counts_are_refused(sonde):
    calls().save(sonde.folder / "sonde.data")
    assert "use --format pprof" in sonde.run("export", "-o", "out.syscap", status=1).stderr
    assert not (sonde.folder / "out.syscap").exists()


def test_hostile_names_stay_text(folder, sysprof):
    frames = sysprof(hostile_capture(folder / "sonde.data"))
    own = collections.Counter(sample[-1] for sample in frames["sample"])
    assert own == {name: count for count, name in enumerate(ESCAPED_NAMES, 1)}
