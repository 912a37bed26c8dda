"""A real script's source, from the recording to an archive that is read without it."""

import re

from support.harness import need

PROGRAM = """\
import time

def spin():
    while time.process_time() < 0.15:
        pass

spin()
"""


def test_an_archive_of_a_fresh_capture_has_the_script(sonde):
    need("/usr/bin/python3")
    (sonde.folder / "app.py").write_text(PROGRAM)
    capture = sonde.record("/usr/bin/python3", "app.py")
    sonde.run("archive", capture.path)
    (sonde.folder / "app.py").unlink()
    listing = sonde.run("annotate", "spin", "sonde.archive").stdout
    assert re.search(r"% +4 +while time.process_time", listing) and "Warning" not in listing
