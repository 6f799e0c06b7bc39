"""Do the FASTA and the germline resources fit the reads?"""

from typing import Any

import numpy as np
import pandas as pd

from somacall.classify import thresholds as limit
from somacall.classify.coverage import Breadth
from somacall.classify.qc.findings import Findings, graded, named
from somacall.classify.tallies import Tallies
from somacall.formats.contigs import plain_name


def fasta(tallies: Tallies, coverage: Breadth, name: str) -> Findings:
    """A person is homozygous for another base at one in two thousand, and at a few percent of an HLA exon."""
    bases = coverage.contigs["callable"]
    changed = pd.Series([tallies["homozygous", contig] for contig in bases.index], bases.index, np.int64)
    share = changed / bases
    wrong = np.logical_or.reduce([(share >= part) & (changed >= count) for part, count in limit.OTHER_FASTA])
    where = named([f"{contig} ({value:.1%})" for contig, value in share[wrong].items()])
    reason = f"{name} is not what the reads were aligned to: nearly all of them differ from it at many bases of {where}"
    return graded(wrong.any(), (wrong & coverage.contigs["chromosome"]).any() or wrong.all() & wrong.any(), reason)


def resources(summary: dict[str, Any], has_resource: bool) -> Findings:
    if summary["normal"] is None and not has_resource:
        yield from graded(True, True, "with no normal and no resource, the calls include germline variants")
    elif summary["normal"] is None and (listed := summary["listed_heterozygous"]) is not None:
        warn, fail = limit.LISTED_LIMITS
        yield from graded(
            listed < warn, listed < fail, f"the resources list only {listed:.0%} of the heterozygous sites"
        )


def unlisted_contigs(contigs: list[str], passed: pd.DataFrame, coverage: Breadth) -> Findings:
    """Few resources cover Y or the mitochondrion, so those count only where a call passed without a normal's help."""
    table, unguarded = coverage.contigs, set(passed.loc[passed["by_tumor"], "chrom"])
    main = {name for name in table.index[table["chromosome"] & (table["callable"] > 0)] if plain_name(name) != "Y"}
    lacking = [name for name in contigs if name in main or name in unguarded]
    reason = f"no germline resource has a record on {named(lacking)}"
    harm = ", so calls there may be germline" * bool(unguarded.intersection(lacking))
    return graded(bool(lacking), bool(main & unguarded.intersection(lacking)), reason + harm)
