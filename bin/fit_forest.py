#!/usr/bin/env python3
"""Fit SNooPer's random forest to a lab's validated calls. Writes the bundle model/."""

import sys

from somacall.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["forest", "--outdir", "model"]
    main()
