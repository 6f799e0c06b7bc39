"""A gate for each platform, on real reads that no model was trained on.

The person's own heterozygous alleles are thinned to 5 molecules or more and 6% to 40%. False calls are counted in
the untouched reads, with the germline truth as the resource.
"""

from collections import Counter
from functools import cache
from typing import NamedTuple

import pysam
import pytest

from benchmarks.harness import call, run, score, tally
from benchmarks.real_reads import HELD_OUT

pytestmark = pytest.mark.real


class Limits(NamedTuple):
    snv_recall: float
    indel_recall: float
    false_calls: int  # PASS under LOW_FRACTION


LIMITS = {
    "illumina": Limits(snv_recall=0.95, indel_recall=0.9, false_calls=1),
    "hifi": Limits(snv_recall=0.96, indel_recall=0.8, false_calls=1),
    "ont": Limits(snv_recall=0.93, indel_recall=0.7, false_calls=1),
}
LOW_FRACTION = 0.2
READS = {"illumina": "illumina/HG002.bam", "hifi": "hifi/HG002.chr20.bam", "ont": "ont/HG002.chr20.bam"}
# What `synthesize` is run with. The regions have too few heterozygous indels, so more are written in.
THINNED = [{"thin": True, "spacing": 300, "indel_share": 0.5, "seed": seed} for seed in (1, 2)]
WRITTEN_IN = {"indel_share": 1, "doublet_share": 0, "duplication_share": 0, "max_length": 12, "fractions": (0.15, 0.4)}
WRITTEN_IN |= {"count": 20}


@pytest.fixture(scope="module")
def measured(data, tmp_path_factory):
    @cache
    def measured(platform):
        reads = next(reads for reads in HELD_OUT if reads.file == READS[platform])
        folder, bam, counts = tmp_path_factory.mktemp(platform), data / "reads" / reads.file, Counter()
        for synthesis in [*THINNED, WRITTEN_IN | {"germline": reads.resource}]:
            run("synthesize", reads=bam, **reads.options(), **synthesis, compression=0, threads=1, outdir=folder)
            resource = synthesis.get("germline", folder / "germline.vcf.gz")
            call(folder, platform, tumor=folder / "tumor.bam", germline_resource=resource, **reads.options())
            counts += tally(score(folder, reads.fasta))
        call(folder, platform, tumor=bam, germline_resource=reads.resource, **reads.options())
        with pysam.VariantFile(str(folder / "calls.vcf.gz")) as file:
            passed = [record for record in file if "PASS" in record.filter]
        return counts, [str(r) for r in passed if r.samples[0]["AD"][1] < LOW_FRACTION * r.samples[0]["DP"]]

    return measured


@pytest.mark.parametrize("kind", ["snv", "indel"])
@pytest.mark.parametrize("platform", LIMITS)
def test_recall(measured, platform, kind):
    found, missed = (measured(platform)[0][kind, label] for label in ("TP", "FN"))
    assert found + missed >= 15
    assert found / (found + missed) >= getattr(LIMITS[platform], f"{kind}_recall"), f"{found} found, {missed} missed"


@pytest.mark.parametrize("platform", LIMITS)
def test_false_calls(measured, platform):
    false = measured(platform)[1]
    assert len(false) <= LIMITS[platform].false_calls, "".join(false)
