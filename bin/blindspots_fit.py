#!/usr/bin/env python3
"""Fit StratoMod's explainable boosting machine to the errors of call sets. Writes model/."""

import sys

from somacall.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["blindspots", "fit", "--outdir", "model"]
    main()
