"""The check that keeps src/ in layers."""

import pytest

from scripts.check_layers import faults


def check(src, path, text):
    for name, content in {"view/report/table.h": "", path: text}.items():
        (src / name).parent.mkdir(parents=True, exist_ok=True)
        (src / name).write_text(content)
    return list(faults(src))


@pytest.mark.parametrize(
    "path, text",
    [
        ("base/a.c", '#include "base/a.h"'),
        ("base/a.c", "#include <sys/stat.h>"),
        ("unwind/a.c", '#include "image/image.h"'),
        ("engine/perf/a.c", '#include "engine/perf/ring.h"'),
        ("engine/perf/a.c", '#include "record/recorder.h"'),
        ("engine/bpf/a.c", '#include "generated.skel.h"'),
        ("view/web/a.c", '#include "view/report/table.h"'),
        ("daemon/a.c", '#include "engine/perf/ring.h"'),
        ("cli/a.c", '#include "view/report/table.h"'),
        ("arch/x86_64/a.c", "#ifdef __x86_64__"),
        ("image/a.c", "int a; // not under __x86_64__"),
    ],
)
def test_code_within_its_layer_passes(tmp_path, path, text):
    assert check(tmp_path, path, text) == []


@pytest.mark.parametrize(
    "path, text, complaint",
    [
        ("base/a.h", '\n#include "arch/arch.h"', "a.h:2: base/ may not include arch/arch.h"),
        ("capture/a.c", ' # include "image/image.h"', "may not include"),
        ("profile/a.c", "#include <view/report/table.h>", "may not include"),
        ("daemon/a.c", '#include "profile/sum/tree.h"', "may not include"),
        ("record/a.c", '#include "engine/perf/ring.h"', "may not include"),
        ("engine/bpf/a.c", '#include "engine/perf/ring.h"', "engine/bpf/ may not include"),
        ("cli/a.c", '#include "misc/a.h"', "may not include"),
        ("base/a.c", '#include "../view/table.h"', "by its path from src/"),
        ("base/a.c", '#include "base/../view/table.h"', "by its path from src/"),
        ("misc/a.c", "", "not in a known layer"),
        ("a.c", "", "not in a known layer"),
        ("engine/shared.h", "", "not in a known layer"),
        ("unwind/a.c", "#if defined(__aarch64__)", "only arch/"),
        ("cli/a.c", "#ifdef __x86_64__", "only arch/"),
    ],
)
def test_each_breach_is_reported_once(tmp_path, path, text, complaint):
    [fault] = check(tmp_path, path, text)
    assert complaint in fault
