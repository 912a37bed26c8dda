"""The fixtures that every test may use. support/harness.py defines what most of them return."""

import os
import shutil
import signal
import tempfile

import pytest

pytest.register_assert_rewrite("support")

from support.drivers.daemon import Daemon, kill  # noqa: E402
from support.drivers.page import Page  # noqa: E402
from support.drivers.scopes import cgroup  # noqa: E402
from support.drivers.trace import Tracer  # noqa: E402
from support.harness import AS_NOBODY, BINARY, Sonde, need, open_folder, run  # noqa: E402
from support.harness import skipped_checks  # noqa: E402
from support.tools.browser import open_browser  # noqa: E402


def pytest_configure():
    """Undoes the ignoring of terminal signals by `nohup` or `&`, which children would inherit."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)  # an exec resets a handler


def pytest_runtest_setup():
    skipped_checks.clear()


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown():
    """Reports what optional_check() left out. It runs last, so it hides no fixture's failure."""
    if skipped_checks:
        pytest.skip("part of the test: " + "; ".join(dict.fromkeys(skipped_checks)))


@pytest.fixture(scope="session", autouse=True)
def clean_environment():
    """Keeps the caller's settings from changing what the tests see, or sending them online."""
    os.umask(0o022)
    for name in ("DEBUGINFOD_URLS", "NO_COLOR", "COLUMNS", "LINES"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session")
def sanitizer_logs():
    with open_folder() as logs:
        # Beside ASan, gcc's UBSan writes only to stderr. So it aborts, and ASan logs the abort.
        log = f"log_path={logs}/finding"
        os.environ["ASAN_OPTIONS"] = f"{log}:handle_abort=1:detect_stack_use_after_return=1"
        os.environ["UBSAN_OPTIONS"] = f"{log}:halt_on_error=1:abort_on_error=1"
        os.environ["TSAN_OPTIONS"] = f"{log}:second_deadlock_stack=1"
        yield logs


@pytest.fixture(autouse=True)
def no_sanitizer_finding(sanitizer_logs):
    """Fails the test that caused a finding, whatever exit status or output it expected."""
    yield
    findings = ""
    for log in sanitizer_logs.iterdir():
        findings += log.read_text(errors="replace")
        log.unlink()
    if findings:
        pytest.fail(findings, pytrace=False)


@pytest.fixture(scope="session")
def binary():
    """A copy of sonde that every user can run, wherever the checkout is."""
    if not BINARY.is_file():
        pytest.fail(f"{BINARY} is missing: run `make`, or name the binary in $SONDE")
    with open_folder() as home:
        shutil.copy(BINARY, home / "sonde")
        (home / "sonde").chmod(0o755)
        yield home / "sonde"


@pytest.fixture
def folder():
    with open_folder() as path:
        yield path


@pytest.fixture
def sonde(binary, folder):
    """sonde, run by whoever runs the tests."""
    return Sonde(binary, folder)


@pytest.fixture
def root_sonde(sonde):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    return sonde


@pytest.fixture
def user_sonde(sonde):
    """sonde, run without privilege."""
    if os.geteuid() != 0:
        return sonde
    need("setpriv")
    if status := run([*AS_NOBODY, "test", "-x", sonde.binary], status=None).returncode:
        pytest.skip(f"cannot run sonde as an ordinary user here (status {status})")
    return Sonde(sonde.binary, sonde.folder, AS_NOBODY)


@pytest.fixture(params=["root", "user"])
def each_sonde(request):
    """Runs the test twice: as root, and as an ordinary user."""
    return request.getfixturevalue(f"{request.param}_sonde")


@pytest.fixture(params=["bpf", "ptrace"])
def tracer(request):
    """Runs the test twice: with BPF as root, and with ptrace as an ordinary user."""
    sonde = request.getfixturevalue("root_sonde" if request.param == "bpf" else "user_sonde")
    sonde.need_facility(request.param)
    return Tracer(sonde, request.param)


@pytest.fixture
def daemon(root_sonde):
    """A driver for a daemon that records only a new cgroup. The daemon is not started yet."""
    root_sonde.need_perf_events()
    with cgroup() as group:
        made = Daemon(root_sonde, group)
        try:
            yield made
        finally:
            for lock in root_sonde.folder.glob("*/lock"):
                kill(lock.parent)


@pytest.fixture(scope="module")
def one_browser():
    with tempfile.TemporaryDirectory() as folder, open_browser(folder) as browser:
        browser.resize(1300, 1200)
        browser.call("Network.enable")
        yield browser


@pytest.fixture
def view(sonde, one_browser):
    """Opens captures with `sonde view`. The page must log nothing and request no other URL."""
    def open_page(*words, state=""):
        sonde.run("view", "--no-open", "-o", "page.html", *words)
        return Page(one_browser, sonde.folder / "page.html", state)

    one_browser.events.clear()
    yield open_page
    one_browser.evaluate("0")
    asked = [event["params"]["request"]["url"] for event in one_browser.events
             if event["method"] == "Network.requestWillBeSent"]
    assert one_browser.errors() == []
    assert {url for url in asked if not url.startswith("data:")} == {
        (sonde.folder / "page.html").as_uri()}
