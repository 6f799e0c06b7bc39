#!/usr/bin/env python3
"""Find every mistake in a samplesheet and its files. Writes check.json.

Standard input tells which addresses exist, and where each was staged.
"""

import sys

from somacall.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["check", "--staged", "-", "--outdir", "."]
    main()
