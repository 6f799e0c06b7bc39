"""The tables of docs/accuracy.md that need no peer and no fold."""

import runpy

if __name__ == "__main__":
    for name in ("real_reads", "simulated", "unfamiliar", "filters"):
        runpy.run_module(f"benchmarks.{name}", run_name="__main__")
