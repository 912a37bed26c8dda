"""Every command that writes an output, as a command line in which OUT stands for its path."""

OUT = "OUT"
# These write a capture, which is always a new file that replaces whatever had its name.
CAPTURES = [
    "record --engine ptrace -o OUT ./quick",
    "trace --engine ptrace -o /dev/null --save OUT ./quick",
    "calls -o OUT ./quick",
    "branches -o OUT ./quick",
    "import -o OUT perf.data",
    "archive -o OUT calls.data",
]
# These write any other kind of file.
FILES = [
    "trace --engine ptrace -o OUT ./quick",
    "stat -e task-clock -o OUT ./quick",
    "ocount -e PAGE_FAULTS -f OUT ./quick",
    "branches -i branches.data -o OUT",
    "diff -o OUT calls.data calls.data",
    "view --no-open -o OUT calls.data",
    "export --format folded -o OUT calls.data",
    "export --format gmon -o OUT calls.data",
    "export --format sqlite -o OUT calls.data",
    "opreport -o OUT",
    "opgprof -o OUT demo",
]
# These write a folder.
FOLDERS = [
    "annotate --output-dir OUT calls.data",
    "opannotate --source -o OUT",
    "oparchive -o OUT",
    "operf --session-dir OUT ./quick",
]


def write(sonde, command, path, **options):
    return sonde.run(*(path if word == OUT else word for word in command.split()), **options)
