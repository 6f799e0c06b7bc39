#!/usr/bin/env python3
"""Simulate one of the test profile's small tumors."""

import sys

from somacall.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["simulate", "--depth=50", "--purity=0.6", "--mutations-per-mb=100", "--threads=1"]
    main()
