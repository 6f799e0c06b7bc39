"""`somacall forest` on 30,000 made-up candidates, with 10 folds: python -m benchmarks.forest [TREES]"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.harness import row, run
from benchmarks.made_up_examples import made_up_table
from somacall.evidence.support import ALT_SHIFT, COUNT_SHIFT
from somacall.formats.intervals import Intervals
from somacall.models.bundle import load_bundle
from somacall.models.count_odds import SampleErrors
from somacall.models.final import SCORES
from somacall.scan.errors import no_errors
from somacall.store.schemas import SCHEMAS, as_table
from somacall.store.writer import EvidenceWriter

# Every candidate is an A>T on 10 of 50 molecules, all of base class 3.
SITE = {"motif": 3, "start": 0, "end": 1, "support": [40 << COUNT_SHIFT | 3, 10 << COUNT_SHIFT | 1 << ALT_SHIFT | 3]}


def made_up_candidates(count, seed, real_share):
    """Candidates of a chemistry on which the networks believe everything alike."""
    table = made_up_table(count, seed, real_share=real_share)
    site = pa.Table.from_pylist([SITE], pa.schema(SCHEMAS["candidates"].field(name) for name in SITE))
    (odds,) = SampleErrors.fit(no_errors(1), "illumina").table(site).to_dict("records")
    return table.assign(**dict.fromkeys(SCORES, 0.6), **odds, support=[SITE["support"]] * count).assign(
        negational=0.4, image=np.nan, ref="A", alt="T", candidate=True, population_af=np.nan, depth=50, alt_count=10
    )


def write_evidence(folder, table, bundle):
    """An evidence folder of these candidates, with truth.vcf beside it."""
    blank = SCHEMAS["candidates"].empty_table().to_pandas().dtypes
    full = table.reindex(columns=blank.index, fill_value=0).astype(blank)
    scan = {
        "samples": [folder.name],
        "platform": bundle.platform,
        "model": {"scan_checksum": bundle.scan_checksum},
        "files": {},
    }
    with EvidenceWriter(folder) as writer:
        for contig, rows in full.groupby("chrom"):
            support = pa.array(rows["support"], pa.list_(pa.uint32()))
            writer.add("candidates", [as_table("candidates", contig, dict(rows) | {"support": support})])
        writer.finish(scan, (1, 1), {"screened_out": 0}, pd.DataFrame(), Intervals({}).rows(), no_errors(1))
    return folder, write_calls(folder / "truth.vcf", table[table["real"]])


def write_calls(path, table):
    lines = (f"{call.chrom}\t{call.pos + 1}\t.\tA\tT\t.\tPASS\t.\n" for call in table.itertuples())
    path.write_text("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n" + "".join(lines))
    return path


def main(trees=300):
    row("Real share", "CPU seconds", "Wall seconds, 2 threads")
    with tempfile.TemporaryDirectory() as scratch:
        for share in (250 / 30_000, 0.5):
            table = made_up_candidates(30_000, 1, share)
            evidence, truth = write_evidence(Path(scratch) / "evidence", table, load_bundle(None, "illumina"))
            cpu, wall = time.process_time(), time.perf_counter()
            run("forest", evidence=evidence, truth=truth, trees=trees, threads=2, outdir=Path(scratch) / "bundle")
            row(f"{share:.3f}", round(time.process_time() - cpu, 1), round(time.perf_counter() - wall))


if __name__ == "__main__":
    main(*sys.argv[1:])
