#!/usr/bin/env python3
"""Filter a cohort's VCFs by GATKcan's cut-offs and strand test. Writes calls/."""

import sys

from somacall.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["refilter", "apply", "--outdir", "calls"]
    main()
