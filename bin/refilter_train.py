#!/usr/bin/env python3
"""Search for GATKcan's cut-offs on a cohort with a truth. Writes training/."""

import sys

from somacall.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["refilter", "train", "--outdir", "training"]
    main()
