"""Libraries with errors of their own: simulated ones, and homopolymers that slip."""

import numpy as np
import pysam

from benchmarks.harness import flags
from tests.builders import Genome, random_bases
from tests.calling.conftest import Result, run


def simulate(folder, **options):
    """By default 30 kb with no germline variants. Gives the somatic variants."""
    plain = {"length": 30_000, "contigs": 1, "heterozygous_per_mb": 0, "unlisted_per_mb": 0, "paralogs_per_mb": 0}
    plain |= {"no_copy_number": True, "doublet_share": 0, "duplication_share": 0, "compression": 0, "threads": 1}
    run("simulate", *flags(**plain | options), "--outdir", folder)
    with pysam.VariantFile(str(folder / "truth.vcf.gz")) as file:
        return {(record.start, record.ref, record.alts[0]) for record in file}


def call_simulated(folder, name="out", **options):
    inputs = {"tumor": folder / "tumor.bam", "fasta": folder / "reference.fa", "no_germline_resource": True}
    run("call", *flags(**inputs, **options), "--sample", "s", "--threads", 1, "--outdir", folder / name)
    return Result(folder / name)


def with_runs(folder, lengths, spacing=400):
    """A genome with a run of A of each length, and by the position before each run its length."""
    runs = {spacing * number: length for number, length in enumerate(lengths, 1)}
    bases = random_bases(spacing * (len(runs) + 2))
    for pos, length in runs.items():
        bases = bases[:pos] + "G" + "A" * length + "C" + bases[pos + length + 2 :]
    return Genome(folder, bases), runs


def slipping(genome, runs, depth, stutter, lost=None, seed=0):
    """Reads around each run. `lost` gives, by run, the shares of molecules that truly lack one base, two and so on.

    On top of that, `stutter` of the molecules of a typical run of 12 lose a base, and a fifth as many gain one.
    """
    rng, reads = np.random.default_rng(seed), []
    for pos, length in runs.items():
        shares = (lost or {}).get(pos, ())
        rate = stutter * 1.4 ** (length - 12) * np.random.default_rng(pos).lognormal(0, 0.3)
        count = depth * 240 // 120
        losses = rng.choice(len(shares) + 1, count, p=[1 - sum(shares), *shares])
        losses += 1 * (rng.random(count) < rate) - (rng.random(count) < rate / 5)
        for start, loss in zip(rng.integers(pos - 170, pos + 70, count).tolist(), losses.tolist(), strict=True):
            change = genome.deletion(pos, loss) if loss > 0 else genome.insertion(pos, "A")
            shows = loss and start < pos - 3 and pos + length + 4 < start + 120
            reads.append(genome.read(start, 120, [change] if shows else [], flag=16 * int(rng.integers(2))))
    return reads
