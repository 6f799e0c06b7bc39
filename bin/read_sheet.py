#!/usr/bin/env python3
"""Print every address at which a file of the samplesheet might lie, as JSON."""

import sys

from somacall.cli.main import main

if __name__ == "__main__":
    sys.argv[1:1] = ["check", "--list-addresses"]
    main()
