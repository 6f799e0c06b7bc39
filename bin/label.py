#!/usr/bin/env python3
"""Combine several callers' VCFs of one tumor into VarNet's weak labels. Writes labels/."""

import sys

from somacall.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["label", "--outdir", "labels"]
    main()
