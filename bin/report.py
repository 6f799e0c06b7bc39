#!/usr/bin/env python3
"""Make one MultiQC report of the folders under results/. Writes report/.

It is published as multiqc/, beside samples/, and links to the case pages there.
"""

import sys

from somacall.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["report", "--results", "results", "--sample-folders", "../samples", "--outdir", "report"]
    main()
