#!/usr/bin/env python3
"""Predict each variant's chance of detection from its genomic context. Writes predictions/."""

import sys

from somacall.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["blindspots", "predict", "--outdir", "predictions"]
    main()
