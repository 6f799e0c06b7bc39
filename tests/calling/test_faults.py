"""A failure leaves no file that looks finished, harms no earlier result, and does not spoil the next run."""

import os
import resource
import signal
import subprocess
import sys

import pytest

from tests.calling.test_call import inputs

# The run signals itself, or its parent, once it is part-way through the scan.
SIGNALLED = """
import os, sys
from somacall.scan import run as scan
from somacall.cli.main import main
parent, original = os.getpid(), scan._scan_task
def task(*arguments):
    os.kill({target}, {number})
    return original(*arguments)
scan._scan_task = task
main()
"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".partial" not in str(path)}


@pytest.fixture
def earlier(simulated, somacall, tmp_path):
    arguments = ["call", *map(str, inputs(simulated("illumina"))), "--threads", "2", "--outdir", str(tmp_path)]
    somacall(*arguments)
    before = contents(tmp_path)
    yield arguments
    assert contents(tmp_path) == before
    somacall(*arguments)


@pytest.mark.parametrize(
    ("target", "number", "code"),
    [("os.getpid()", signal.SIGKILL, 137), ("parent", signal.SIGINT, 130), ("parent", signal.SIGKILL, -9)],
)
def test_a_killed_worker_or_run_harms_nothing(earlier, tmp_path, target, number, code):
    script = SIGNALLED.format(target=target, number=int(number))
    result = subprocess.run([sys.executable, "-c", script, *earlier], capture_output=True, text=True, timeout=120)
    assert result.returncode == code
    if code == 137:
        assert "shard 1/1" in result.stderr and result.stderr.count("\n") == 1
        assert not list(tmp_path.glob(".partial*"))


@pytest.mark.parametrize("room", [2000, 30_000])
def test_a_full_disk_harms_nothing(earlier, tmp_path, room):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    command = [sys.executable, "-m", "somacall", *earlier]
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit, env=environment)
    assert result.returncode == 1 and "free space" in result.stderr and "Traceback" not in result.stderr
    assert not list(tmp_path.glob(".partial*"))
