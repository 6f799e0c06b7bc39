"""Population resources and panels of normals: VCFs of up to hundreds of millions of sites, read by region."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from somacall.formats.alleles import allele_keys, normalize, split_multibase
from somacall.formats.assembly import check_assembly, check_lengths
from somacall.formats.contigs import match_names, plain_name
from somacall.formats.intervals import NO_SPANS, Intervals, Spans, inside, merge_spans, overlap, rows_by_contig
from somacall.formats.population import SITE, Sites, distinct, in_population
from somacall.formats.reference import Reference
from somacall.formats.sitetext import MARGIN, POS, Records, widened
from somacall.formats.tabix import IndexedVcf
from somacall.formats.text import compression, text_blocks
from somacall.formats.vcf import ALLELE, read_header

_SMALL_FILE = 1 << 18  # read whole: that is as quick, and offsets this few cannot vouch for an index
_LOOKUP_WINDOW = 1 << 21


class SiteList:
    """A VCF of sites, checked against the reference. It can be handed to other processes while it lives.

    Only sites within MARGIN of `regions` are ever returned. A file with no usable index is read once, and
    its sites there are kept in a temporary file. Without a reference, alleles are only trimmed.
    """

    def __init__(self, path: Path, reference: Reference | None, regions: Intervals | None = None) -> None:
        self.path, self.reference, self.header = path, reference, read_header(path)
        self._names = {plain_name(name): name for name in reference.lengths} if reference else {}
        self._regions = None
        if regions is not None:
            self._regions = {plain_name(c): spans for c, spans in regions.padded(MARGIN).spans.items()}
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._indexed: IndexedVcf | None = None
        self._spellings: dict[str, list[str]] = {}  # the index's names for each plain name
        self._runs: dict[str, list[tuple[int, int, int, int]]] = {}  # lowest and highest position, rows in the file
        if reference:
            check_lengths(path, self.header.lengths, reference.path, reference.lengths)
        self._open_index()
        # Some of the file's (chrom, pos, ref), with at least one from each contig.
        self.sample = pd.DataFrame(self._probe() if self._indexed else self._stream(), columns=["chrom", "pos", "ref"])
        if reference:
            check_assembly(path, reference, self.header.lengths, self.sample, self.header.assembly)

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_scratch": None}

    def _open_index(self) -> None:
        if self.path.stat().st_size < _SMALL_FILE or compression(self.path) != "bgzip":
            return
        for index in filter(Path.is_file, (Path(f"{self.path}.tbi"), Path(f"{self.path}.csi"))):
            indexed = IndexedVcf(self.path, index)
            if contigs := indexed.contigs():
                self._indexed = indexed
                for contig in contigs:
                    self._spellings.setdefault(plain_name(contig), []).append(contig)
                return
            logging.getLogger(__name__).warning("%s does not fit its VCF and is ignored. Run tabix again.", index)

    def _in_reference(self, contig: str) -> str:
        return self._names.get(plain_name(contig), contig)

    def _region(self, contig: str) -> Spans:
        if self.reference and plain_name(contig) not in self._names:
            return NO_SPANS
        return np.array([[0, 1 << 33]]) if self._regions is None else self._regions.get(plain_name(contig), NO_SPANS)

    def _probe(self) -> list[tuple[str, int, str]]:
        """Records from the start of each contig, and from places spread over the regions."""
        assert self._indexed
        sample = []
        contigs = [contig for spellings in self._spellings.values() for contig in spellings]
        lengths = self.reference.lengths if self.reference else {}
        names = match_names(contigs, lengths)
        for contig in contigs:
            spans = self._region(contig).clip(max=lengths[names[contig]]) if contig in names else NO_SPANS
            edges = np.cumsum(spans[:, 1] - spans[:, 0])
            offsets = np.linspace(0, edges[-1], 64 // len(names) + 1, False, dtype=int) if len(spans) else edges
            which = np.searchsorted(edges[:-1], offsets, side="right")
            for start in {0, *(spans[which, 1] - edges[which] + offsets).tolist()}:
                records = Records(self.path, self._indexed.following(contig, start, 10))
                sample += records.sample(records.rows, 11)
        return list(dict.fromkeys(sample))

    def _stream(self) -> list[tuple[str, int, str]]:
        """Write each block's sites as a sorted run, so that neither the file's size nor its order matters."""
        self._scratch = tempfile.TemporaryDirectory(prefix="somacall-")
        self._spill = Path(self._scratch.name) / "sites"
        reach: dict[str, Spans] = {}
        sample = []
        with self._spill.open("wb") as spill:
            for number, text in enumerate(text_blocks(self.path)):
                records = Records(self.path, bytearray(text, "utf-8"))
                for contig, rows in records.by_contig().items():
                    if contig not in reach:
                        reach[contig] = widened(self._region(contig))
                        sample += records.sample(rows, 20)
                    rows = rows.compress(inside(reach[contig], rows[:, POS]), axis=0)
                    if len(sample) < 20_000:
                        sample += records.sample(rows, 10 if number else 200)
                    if len(rows):
                        sites = records.sites(rows, self._region(contig), self.reference, self._in_reference(contig))
                        self._write_run(spill, contig, sites.take(np.argsort(sites.pos, kind="stable")))
        return list(dict.fromkeys(sample))

    def _write_run(self, spill: BinaryIO, contig: str, sites: Sites) -> None:
        if len(sites.pos):
            first = spill.tell() // SITE.itemsize
            run = (sites.pos[0], sites.pos[-1], first, first + len(sites.pos))
            self._runs.setdefault(plain_name(contig), []).append(run)
            spill.write(np.rec.fromarrays(list(sites), SITE).data)

    def _within(self, contig: str, spans: Spans) -> Iterator[Sites]:
        if self._indexed:
            reach = widened(spans)
            for spelling in self._spellings.get(plain_name(contig), ()):
                for block in self._indexed.blocks(spelling, reach):
                    records = Records(self.path, block)
                    yield records.sites(records.rows, spans, self.reference, self._in_reference(contig))
        elif runs := self._runs.get(plain_name(contig)):
            spill = np.memmap(self._spill, SITE, "r")
            for lowest, highest, first, last in runs:
                if highest >= spans[0, 0] and lowest < spans[-1, 1]:
                    run = spill[first:last]
                    run = np.asarray(run[slice(*np.searchsorted(run["pos"], [spans[0, 0], spans[-1, 1]]))])
                    yield Sites(*(run[name] for name in Sites._fields)).take(inside(spans, run["pos"]))

    def fetch(self, contig: str, spans: ArrayLike) -> Sites:
        """The alleles whose normalized position lies in `spans`, which are (start, end) rows."""
        wanted = overlap(merge_spans(spans), self._region(contig))
        return distinct(self._within(contig, wanted) if len(wanted) else ())

    def lookup(self, variants: pd.DataFrame, by: Literal["allele", "position"] = "allele") -> pd.DataFrame:
        """`listed`, `frequency`, `somatic` and `population` of each variant, on the index of `variants`.

        A multi-base substitution is listed if each of its bases is, and is as frequent as the rarest.
        """
        parts = split_multibase(normalize(variants[ALLELE].reset_index(drop=True), self.reference))
        pos, keys = parts["pos"].to_numpy(), allele_keys(parts["ref"], parts["alt"])
        listed, somatic = np.zeros((2, len(parts)), bool)
        frequency = np.full(len(parts), np.nan, np.float32)
        for contig, rows in rows_by_contig(parts["chrom"], len(parts)).items():
            rows = rows[np.argsort(pos[rows], kind="stable")]
            for window in np.split(rows, np.flatnonzero(np.diff(pos[rows] // _LOOKUP_WINDOW)) + 1):
                sites = self.fetch(contig, np.column_stack([pos[window], pos[window] + 1]))
                at = sites.find(pos[window], keys[window] if by == "allele" else None)
                hit, at = window[at >= 0], at[at >= 0]
                listed[hit], frequency[hit], somatic[hit] = True, sites.frequency[at], sites.somatic[at]
        firsts = np.flatnonzero(np.diff(parts.index, prepend=-1))
        listed = np.logical_and.reduceat(listed, firsts)
        somatic = listed & np.logical_or.reduceat(somatic, firsts)
        frequency = np.where(listed, np.fmin.reduceat(frequency, firsts), np.nan)
        columns = {"listed": listed, "frequency": frequency, "somatic": somatic}
        return pd.DataFrame({**columns, "population": listed & in_population(frequency, somatic)}, variants.index)


class SiteLists:
    """Several files as one resource, such as gnomAD's chromosomes, or gnomAD and dbSNP."""

    def __init__(self, paths: Sequence[Path], reference: Reference, regions: Intervals) -> None:
        self._lists = [SiteList(path, reference, regions) for path in paths]
        self.sample = pd.concat([sites.sample for sites in self._lists], ignore_index=True)

    def fetch(self, contig: str, spans: ArrayLike) -> Sites:
        found = [sites.fetch(contig, spans) for sites in self._lists]
        return distinct(found) if found[1:] else found[0]
