#!/usr/bin/env python3
"""Classify a case's candidates with the random forest, Verdict and the filters. Writes results/."""

import sys

from somacall.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["classify", "--outdir", "results"]
    main()
