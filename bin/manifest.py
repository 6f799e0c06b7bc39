#!/usr/bin/env python3
"""Add checksums to the account of a run, which is on standard input. Writes manifest.json."""

import sys

from somacall.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["manifest", "--run", "-", "--outdir", "."]
    main()
