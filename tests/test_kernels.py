import os
import subprocess
import sys

CALL = "import numpy; from somacall.evidence.events import pack; [pack(numpy.ones(8, t)) for t in ('u1', 'u2')]"


def test_the_first_run_says_once_that_it_compiles_and_the_next_says_nothing(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.run([sys.executable, "-c", CALL], env=environment, capture_output=True, text=True, check=True).stderr
        for _ in range(2)
    )
    assert first.count("compiling") == 1 and not second
