"""What a command costs, in a process of its own."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import flags


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float  # of the largest process
    main: float  # CPU time of the first process, which more cores do not share


# A child's peak memory starts at its parent's, so the command is run by a small process.
_RUNNER = """
import os, sys, time
started = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
ticks = sum(map(int, open(f"/proc/{child}/stat").read().rpartition(")")[2].split()[11:13]))
_, status, used = os.wait4(child, 0)
print(used.ru_utime + used.ru_stime, time.perf_counter() - started, used.ru_maxrss / 1024, ticks / 100)
sys.exit(bool(status))
"""


def cost(*command: object, repeats: int = 2) -> Cost:
    """The least of some runs."""
    costs = []
    for _ in range(repeats):
        done = subprocess.run([sys.executable, "-Sc", _RUNNER, *map(str, command)], capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        costs.append(map(float, done.stdout.split()))
    return Cost(*map(min, zip(*costs, strict=True)))


def somacall(command: str, repeats: int = 2, **options: object) -> Cost:
    return cost(sys.executable, "-m", "somacall", *command.split(), *flags(**options), repeats=repeats)


def floor(fasta: Path, *files: Path, repeats: int = 2) -> float:
    return sum(cost("samtools", "view", "-c", "-T", fasta, file, repeats=repeats).cpu for file in files)
