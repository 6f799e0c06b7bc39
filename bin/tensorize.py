#!/usr/bin/env python3
"""Turn a case's reads and truth into labelled pileup tensors and read images. Writes examples/."""

import sys

from somacall.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["tensorize", "--outdir", "examples"]
    main()
