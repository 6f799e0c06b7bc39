"""Depth over the stretches that copy number is judged on, for one scan and for a panel of normals."""

import base64
import io

import numpy as np
import pandas as pd
import pyarrow as pa

from somacall.errors import InputError
from somacall.evidence.coverage import BIN
from somacall.formats.intervals import cut_at, overlapping
from somacall.formats.vcf import VcfHeader
from somacall.presets import PLATFORMS
from somacall.store.evidence import Evidence
from somacall.verdict.sites import CONTIG_SPAN, places

PLACE = ["chrom", "start", "end"]
PANEL_KEY, PANEL_FORMAT = "somacall_depths", 1
_BASES_PER_KB = 750_000_000  # each so many targeted bases add 1 kb to the bins, so a genome's are of 5 kb
_LONG_READ_BIN = 20_000  # targets that lie closer share their long reads
_FRAGMENT = 250
_MEANS = ["tumor_depth", "normal_depth", "low_mapq_depth", "gc"]
_LINE = 1 << 20


def _stretches(evidence: Evidence, contigs: pd.Index) -> np.ndarray:
    """Merged targets on one axis. Long ones are cut into bins; with long reads, those of one bin are joined."""
    targets, long_reads = evidence.intervals("targets"), PLATFORMS[evidence.platform].long_reads
    step = _LONG_READ_BIN if long_reads else BIN * (1 + targets.size // _BASES_PER_KB)
    parts = [np.empty((0, 2), np.int64)]
    for contig, spans in targets.spans.items():
        long = spans[spans[:, 1] - spans[:, 0] > step]
        grid = np.arange(0, spans[-1, 1], step)
        own = cut_at(spans, grid[overlapping(long, grid, grid + 1)[0]])
        if long_reads:
            first = np.flatnonzero(np.diff(own[:, 0] // step, prepend=-1))
            own = np.column_stack([own[first, 0], np.maximum.reduceat(own[:, 1], first)])
        parts.append(own + contigs.get_loc(contig) * CONTIG_SPAN)
    return np.concatenate(parts)


def target_depths(evidence: Evidence) -> pd.DataFrame:
    """A row for each stretch, in the order of the reference, with its means and `fragments` for each 1x of depth.

    `gc` is missing where there are no reads, and the depths where there were too many.
    """
    contigs = pd.Index(evidence.scan["contigs"], dtype="str")
    spans = _stretches(evidence, contigs)
    start, end = (spans % CONTIG_SPAN).T
    table = pd.DataFrame({"chrom": contigs[spans[:, 0] // CONTIG_SPAN], "start": start, "end": end})
    starts, bases, totals = spans[:, 0].copy(), np.zeros(len(spans)), np.zeros((len(_MEANS), len(spans)))
    for pieces in evidence.map(lambda part: part.to_pandas(use_threads=False), "depths"):
        row = np.searchsorted(starts, places(contigs, pieces["chrom"], pieces["start"]), "right") - 1
        weights = pieces["bases"].to_numpy(float)
        np.add.at(bases, row, weights)
        for total, name in zip(totals, _MEANS, strict=True):
            np.add.at(total, row, pieces[name].to_numpy() * weights)
    table[_MEANS] = (totals / np.maximum(bases, 1)).T
    table["gc"] = table["gc"].where(bases > 0)
    too_deep = evidence.read("too_deep")
    edges = (places(contigs, too_deep["chrom"], too_deep[edge]) for edge in ("start", "end"))
    table.loc[overlapping(spans, *edges)[1], _MEANS] = np.nan
    shared = PLATFORMS[evidence.platform].long_reads or evidence.scan["assay"] == "amplicon"
    return table.assign(fragments=1.0 if shared else 1 + np.where(bases > 0, bases, end - start) / _FRAGMENT)


def panel_lines(depths: pd.DataFrame) -> list[str]:
    """A panel's depths for its VCF's header, as Parquet in base64, so that a panel stays one file."""
    file = io.BytesIO()
    packing = {"start": "DELTA_BINARY_PACKED", "end": "DELTA_BINARY_PACKED"}
    depths.to_parquet(
        file, index=False, compression="zstd", use_dictionary=["chrom"], column_encoding=packing,
        write_page_checksum=True,
    )  # fmt: skip
    text = base64.b64encode(file.getvalue()).decode()
    parts = (text[start : start + _LINE] for start in range(0, len(text), _LINE))
    return [f"##{PANEL_KEY}_format={PANEL_FORMAT}", *(f"##{PANEL_KEY}={part}" for part in parts)]


def panel_depths(header: VcfHeader) -> pd.DataFrame:
    """What `panel_lines` wrote."""
    if header.values(f"{PANEL_KEY}_format") != [str(PANEL_FORMAT)]:
        raise InputError(header.path, "its depths are in a newer format than this somacall's", "Upgrade somacall")
    try:
        packed = base64.b64decode("".join(header.values(PANEL_KEY)))
        return pd.read_parquet(io.BytesIO(packed), page_checksum_verification=True)
    except (ValueError, OSError, pa.ArrowException) as error:
        cause = f"the ##{PANEL_KEY} lines of its header are damaged"
        raise InputError(header.path, cause, "Use the panel as `somacall pon` wrote it") from error
