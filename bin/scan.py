#!/usr/bin/env python3
"""Read a case's reads once, and score its candidates with the networks on the CPU. Writes evidence/."""

import sys

from somacall.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["scan", "--outdir", "evidence"]
    main()
