#!/usr/bin/env python3
"""Segment a tumor's genome and fit Verdict's grid of purity and ploidy. Writes purity/."""

import sys

from somacall.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["purity", "--outdir", "purity"]
    main()
