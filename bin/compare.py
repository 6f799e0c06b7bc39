#!/usr/bin/env python3
"""Score one call set against the truth."""

import sys

from somacall.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["compare"]
    main()
