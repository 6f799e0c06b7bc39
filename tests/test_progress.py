import sys
from itertools import count

import pytest

from somacall import progress


@pytest.fixture
def seconds_a_step(monkeypatch):
    return lambda seconds: monkeypatch.setattr(progress, "monotonic", count(0, seconds).__next__)


def test_a_log_gets_a_plain_line_now_and_then(seconds_a_step, capsys):
    seconds_a_step(10)
    assert list(progress.with_progress("Scanning", range(30), 30)) == list(range(30))
    assert capsys.readouterr().err.splitlines() == [
        "somacall: Scanning: 10%, about 4 min left",
        "somacall: Scanning: 50%, about 2 min left",
        "somacall: Scanning: 90%, about 30 s left",
    ]


def test_a_terminal_gets_one_line_that_is_cleared(seconds_a_step, capsys, monkeypatch):
    seconds_a_step(1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    for _ in progress.with_progress("Scanning", range(5), 5):
        list(progress.with_progress("Within", range(4), 4))
    shown = capsys.readouterr().err
    assert "\rScanning: 40%" in shown and "Within" not in shown and "\n" not in shown and shown.endswith("\r\033[K")


def test_a_quick_step_says_nothing(capsys):
    list(progress.with_progress("Scanning", range(1000), 1000))
    assert not capsys.readouterr().err
