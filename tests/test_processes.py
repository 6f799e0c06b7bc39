import os
import signal
import time

import numpy as np
import pytest

from somacall.errors import SomacallError
from somacall.processes import in_processes


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_results_keep_their_order_however_long_each_takes(threads):
    delays = np.random.default_rng(threads).exponential(0.001, 120)
    delays[3] = 0.2  # the others run as far ahead as they may

    def job(number):
        time.sleep(delays[number])
        return number

    assert list(in_processes(job, len(delays), threads, "job")) == list(range(len(delays)))


def test_a_killed_worker_is_reported():
    with pytest.raises(SomacallError, match=r"input, part \d: its worker was killed"):
        list(in_processes(lambda number: number and os.kill(os.getpid(), signal.SIGKILL), 3, 2, "input"))
