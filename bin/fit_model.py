#!/usr/bin/env python3
"""Train or fine-tune the ClairS-TO and VarNet networks, on a GPU if there is one. Writes the bundle model/."""

import sys

from somacall.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["train", "--outdir", "model"]
    main()
