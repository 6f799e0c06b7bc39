"""Recurrent errors in simulated reads against the real reads that the profiles were fitted to.

`--fit` first fits the shipped profiles again.
"""

import os
import sys
import tempfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from somacall.formats.reference import Reference
from somacall.formats.vcf import read_vcf
from somacall.simulation import profile as profiles
from somacall.simulation.cigars import UNPLACED
from somacall.simulation.fitting import fit_profile
from somacall.simulation.observation import observe
from somacall.simulation.run import simulate
from somacall.simulation.settings import Genome, Germline, Mutations, Sequencing, Simulation, Tumor

GRCH37, GRCH38 = "reference/GRCh37.20_21.fa.gz", "reference/GRCh38.partial.fa.gz"
HG002 = "germline_truth/HG002.GRCh38.chr20.vcf.gz"
DEEPVARIANT = "DeepVariant test data (BSD-3)"
HIFI = ("chr20", 8_990_000, 9_060_000)
# Reads, reference, region, germline variants, credit. Every region stops short of those held out from training.
SOURCES = {
    "illumina": ("illumina/NA12878.deep.cram", GRCH37, ("20", 10_100_200, 10_249_800),
                 "germline_truth/NA12878.GRCh37.20.vcf.gz", "NA12878, 2x101; htsjdk test data (MIT)"),
    "hifi": ("hifi/HG002.chr20.bam", GRCH38, HIFI, HG002, f"HG002, Revio; {DEEPVARIANT}"),
    "hifi-sequel": ("hifi/HG003.chr20.bam", GRCH38, HIFI, None, f"HG003, Sequel II; {DEEPVARIANT}"),
    "ont": ("ont/HG002.chr20.bam", GRCH38, ("chr20", 5_020_000, 5_065_000), HG002,
            f"HG002, R10.4.1 sup; {DEEPVARIANT}"),
    "ont-dorado": ("ont/unnamed.chr4.bam", "reads/ont/unnamed.chr4.fa.gz", ("chr4", 140_520_000, 140_600_000), None,
                   "An unnamed person, probably R10; igv.js test data (MIT)"),
}  # fmt: skip
REPLICATES = 3


def describe(observations):
    """Alleles with 3 reads and 5% at places that are not germline."""
    alleles = pd.concat(seen.alleles[seen.clean[seen.alleles["pos"]]] for seen in observations)
    megabases = sum(seen.clean.sum() for seen in observations) / 1e6
    bases = sum(seen.depth[seen.clean].sum() for seen in observations)
    for kind, name in enumerate(("SNV", "deletion", "insertion")):
        errors = alleles[alleles["kind"] == kind]
        sites = errors[(errors["count"] >= 3) & (errors["fraction"] >= 0.05)]
        yield {
            "kind": name,
            "errors/kb": 1000 * errors["count"].sum() / bases,
            "sites": len(sites),
            "sites/Mb": len(sites) / megabases,
            "10%+/Mb": (sites["fraction"] >= 0.1).sum() / megabases,
            "20%+/Mb": (sites["fraction"] >= 0.2).sum() / megabases,
            "one strand": (np.minimum(sites["forward"], sites["reverse"]) == 0).mean(),
            "quality": sites["qual"].mean(),
            "Q20+/Mb": (sites["qual"] >= 20).sum() / megabases,
        }


def simulated(real, reference, region, profile):
    """The same sequence, piece by piece at the real reads' depth."""
    contig, start, end = region
    edges = np.linspace(0, end - start, 2 if profile.platform == "illumina" else 6).astype(int)
    clipped = (real.place != UNPLACED).mean() if profile.platform == "illumina" else 1
    for seed, (first, last) in enumerate(list(pairwise(edges)) * REPLICATES):
        depth = real.depth[first:last].sum(axis=1).mean() / clipped
        settings = Simulation(
            Genome(reference.path, f"{contig}:{start + first + 1}-{start + last}"),
            Germline(heterozygous_per_mb=0, unlisted_per_mb=0),
            Mutations(per_mb=0),
            Tumor(copy_number=False),
            Sequencing(profile=replace(profile, site_seed=seed), depth=depth, duplicates=0, gc_bias=0),
            compression=0,
            seed=seed,
        )
        with tempfile.TemporaryDirectory() as folder:
            simulate(settings, Path(folder))
            seen = observe(Path(folder, "tumor.bam"), reference, contig, start + first, start + last)
        # The same places, and the same rule for what looks germline.
        seen = replace(seen, known=None if real.known is None else real.known[:0])
        seen.clean[~real.clean[first:last]] = False
        yield seen


def main():
    data = Path(os.environ["SOMACALL_TEST_DATA"])
    rows = []
    for name in [name for name in sys.argv[1:] if name in SOURCES] or SOURCES:
        reads, fasta, region, truth, credit = SOURCES[name]
        reference = Reference(data / fasta)
        real = observe(data / "reads" / reads, reference, *region, read_vcf(data / truth).records if truth else None)
        if "--fit" in sys.argv:
            fitted = fit_profile(real, name.split("-")[0], f"{credit}; {region[0]}:{region[1] + 1}-{region[2]}")
            fitted.save(Path(profiles.__file__).with_name("profiles") / f"{name}.json")
        rows += [{"profile": name, "reads": "real", **row} for row in describe([real])]
        copies = list(simulated(real, reference, region, profiles.load_profile(name)))
        rows += [{"profile": name, "reads": "simulated", **row} for row in describe(copies)]
    table = pd.DataFrame(rows).sort_values(["profile", "kind"], kind="stable")
    print(table.to_string(index=False, float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
