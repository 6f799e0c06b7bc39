"""A cohort's VCFs, read once. Each file's calls wait on disk, so that memory holds little for each."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from somacall.errors import InputError
from somacall.formats.assembly import check_assembly, check_bases, check_lengths, check_names
from somacall.formats.contigs import match_names, plain_name
from somacall.formats.intervals import Intervals
from somacall.formats.maf import MutationList, read_mutations
from somacall.formats.reference import Reference
from somacall.formats.sites import SiteList
from somacall.formats.vcf import ALLELE, VcfHeader
from somacall.processes import in_processes
from somacall.refilter.calls import Source, read_calls
from somacall.refilter.strand import mann_whitney
from somacall.refilter.variants import Truth, known_distance, known_places, without_own

_VARIANTS_AT_ONCE = 1_000_000
_OBSERVED = np.dtype([("variant", "u8"), ("sample", "i4"), ("skew", "f4", 2)])
_FEWEST_SHARED = 5  # positions, for their REF bases to tell two assemblies apart


@dataclass(frozen=True)
class Inputs:
    vcfs: Sequence[Path]
    known: Path
    truth: Path | None = None
    germline_resource: Path | None = None
    fasta: Path | None = None


def file_name(source: Source) -> str:
    """The output's name, which cannot leave the folder, hide or read as an option."""
    return re.sub(r"^[.-]|[^\w .+@#=-]", "_", source.name)[:200] + ".vcf.gz"


def _open_sources(paths: Sequence[Path]) -> list[Source]:
    sources: list[Source] = []
    owners: dict[tuple[str, str], Path] = {}
    for path in paths:
        source = Source.open(path, sources[-1].first + len(sources[-1].samples) if sources else 0)
        for what, name in [*(("sample", name) for name in source.samples), ("output", file_name(source))]:
            if (key := (what, name.casefold())) in owners:
                cause = f"the {what} {name} is given twice, here and in {owners[key]}"
                raise InputError(path, cause, "Give each tumor once; bcftools reheader -s renames a sample")
            owners[key] = path
        sources.append(source)
    return sources


class Cohort:
    """The calls of every VCF, with what the cohort, the known mutations and the population say of each."""

    def __init__(self, inputs: Inputs, scratch: Path, threads: int) -> None:
        self.sources, self._scratch = _open_sources(inputs.vcfs), scratch
        self.samples = [name for source in self.sources for name in source.samples]
        self.reference = Reference(inputs.fasta) if inputs.fasta else None
        known = read_mutations(inputs.known)
        truth = read_mutations(inputs.truth) if inputs.truth else None
        self._check_headers([known, truth] if truth else [known])
        self.truth = Truth(truth, self.samples, self.reference) if truth else None
        others = without_own(known, self.samples)
        self.known_mutations = {"used": len(others), "dropped_as_the_cohorts_own": len(known.table) - len(others)}
        self._known = known_places(others, self.reference)
        self._blocks = self._gather(threads)
        for listed in filter(None, (known, truth)):
            self._check_variants(listed.path, listed.table, listed.lengths, listed.assembly)
        if inputs.germline_resource:
            self._look_up(inputs.germline_resource)

    def _check_headers(self, lists: list[MutationList]) -> None:
        self._model = max((source.header for source in self.sources), key=lambda h: (bool(h.assembly), len(h.lengths)))
        others: list[VcfHeader | MutationList] = [*(source.header for source in self.sources), *lists]
        for other in others:
            if other.lengths != self._model.lengths or not other.lengths:
                check_lengths(other.path, other.lengths, self._model.path, self._model.lengths)
                check_names(other.path, other.assembly, self._model.path, self._model.assembly)

    def _check_variants(self, path: Path, listed: pd.DataFrame, lengths: dict[str, int], stated: str | None) -> None:
        """Without a FASTA, the VCFs' contig lengths and REF bases stand in for one."""
        if self.reference:
            check_assembly(path, self.reference, lengths, listed, stated)
            return
        model = self._model
        check_lengths(path, lengths, model.path, model.lengths)
        check_names(path, stated, model.path, model.assembly)
        reach = listed.groupby("chrom")["pos"].max()
        for contig, name in match_names(reach.index, model.lengths).items():
            if reach[contig] >= model.lengths[name] and plain_name(name) != "MT":
                cause = f"it is on another assembly: {contig}:{reach[contig] + 1} lies past the VCFs' end"
                raise InputError(path, cause, "Use files made for one and the same assembly")
        places = pd.Index(listed["pos"].unique())
        ours = [variants[places.get_indexer(variants["pos"]) >= 0] for variants in self._variants()]
        ours, theirs = _first_bases(pd.concat([listed[:0], *ours])), _first_bases(listed)
        shared = theirs.merge(ours, on=["chrom", "pos"]).itertuples(index=False)
        if len(pairs := [(f"{chrom}:{pos + 1}", here, there) for chrom, pos, here, there in shared]) >= _FEWEST_SHARED:
            check_bases(path, "the VCFs", pairs)
        if len(listed) and self._contigs and not match_names(reach.index, self._contigs):
            logging.getLogger(__name__).warning("%s: none of its contigs has a call in the VCFs.", path)

    def _read(self, number: int) -> tuple[np.ndarray, np.ndarray, set[str], int]:
        """Each tumor's variants and their strand skews, the contigs, and the number of blocks."""
        header, kept, samples = self.sources[number].header, [np.empty(0, _OBSERVED)], []
        for block, (calls, variants) in enumerate(read_calls(self.sources[number], self.reference)):
            by_id = pd.Series(known_distance(variants, self._known), variants["variant"])
            calls["KnownDistance"] = by_id[~by_id.index.duplicated()].loc[calls["variant"]]
            np.save(self._scratch / f"{number}.{block}.npy", calls)
            variants = variants[variants["variant"].isin(calls["variant"])]
            variants[[*ALLELE, "variant"]].to_feather(
                self._scratch / f"{number}.{block}.arrow", compression="uncompressed"
            )
            samples += [variants.iloc[:: len(variants) // 100 + 1], variants.drop_duplicates("chrom")]
            kept.append(calls[list(_OBSERVED.names or ())].astype(_OBSERVED))
        if self.reference and samples:
            sample = pd.concat(samples).drop_duplicates("variant")
            check_assembly(header.path, self.reference, header.lengths, sample, header.assembly)
        seen, blocks = np.concatenate(kept), len(kept) - 1
        del kept
        seen = seen[np.lexsort((seen["sample"], seen["variant"]))]
        once = np.r_[len(seen) > 0, (np.diff(seen["variant"]) != 0) | (np.diff(seen["sample"]) != 0)][: len(seen)]
        return (
            seen["variant"][once],
            seen["skew"][once],
            {name for one in samples for name in one["chrom"].unique()},
            blocks,
        )

    def _gather(self, threads: int) -> tuple[int, ...]:
        """Start `_facts`, with a row for each of the sorted `_ids`. Gives each source's number of blocks."""
        ids, skews, contigs, blocks = zip(
            *in_processes(self._read, len(self.sources), threads, "Reading the VCFs"), strict=True
        )
        variant, skew, self._contigs = np.concatenate(ids), np.concatenate(skews), set().union(*contigs)
        del ids, skews
        order = np.argsort(variant)
        variant.sort()
        edges = np.flatnonzero(np.r_[len(variant) > 0, variant[1:] != variant[:-1]])
        self._ids, edges = variant[edges], np.r_[edges, len(variant)]
        self._facts = {"tumors": np.diff(edges).astype(np.int32), "CohortStrand": mann_whitney(skew, order, edges)}
        return blocks

    def _variants(self) -> Iterator[pd.DataFrame]:
        """The distinct called variants, in parts of bounded size. Each is indexed by its row of `_facts`."""
        met, waiting = np.zeros(len(self._ids), bool), []
        for number, blocks in enumerate(self._blocks):
            for block in range(blocks):
                table = pd.read_feather(self._scratch / f"{number}.{block}.arrow", use_threads=False)
                table = table.set_axis(np.searchsorted(self._ids, table["variant"]))
                waiting.append(table[~met[table.index] & ~table.index.duplicated()])
                met[table.index] = True
                if sum(map(len, waiting)) > _VARIANTS_AT_ONCE:
                    yield pd.concat(waiting)
                    waiting = []
        yield from [pd.concat(waiting)] if waiting else []

    def _look_up(self, path: Path) -> None:
        spans: dict[str, list[np.ndarray]] = {}
        for variants in self._variants():
            for contig, own in Intervals.of(variants["chrom"], variants["pos"], variants["pos"] + 1).spans.items():
                spans.setdefault(contig, []).append(own)
        resource = SiteList(path, self.reference, Intervals({name: np.vstack(spans.pop(name)) for name in list(spans)}))
        if not self.reference:
            self._check_variants(path, resource.sample, resource.header.lengths, resource.header.assembly)
        listed, population, counted = np.zeros((3, len(self._ids)), bool)
        for variants in self._variants():
            found = resource.lookup(variants)
            listed[found.index], population[found.index] = found["listed"], found["population"]
            counted[found.index] = found["frequency"].notna()
        self._facts |= {"listed": listed, "population": population}
        self._has_frequency = counted

    def calls(self, number: int) -> Iterator[np.ndarray]:
        """The calls of each block of one source, in the order of their records."""
        for block in range(self._blocks[number]):
            calls = np.load(self._scratch / f"{number}.{block}.npy")
            rows = np.searchsorted(self._ids, calls["variant"])
            for name, values in self._facts.items():
                calls[name] = values[rows]
            if "population" in self._facts:  # dbSNP and panels list drivers too, so only a frequency outvotes one
                calls["population"] &= (calls["KnownDistance"] != 0) | self._has_frequency[rows]
            yield calls


def _first_bases(variants: pd.DataFrame) -> pd.DataFrame:
    variants = variants[variants["ref"] != ""]
    chrom = variants["chrom"].map({name: plain_name(name) for name in variants["chrom"].unique()}).astype("str")
    bases = pd.DataFrame({"chrom": chrom, "pos": variants["pos"], "base": variants["ref"].str[:1]})
    return bases.drop_duplicates(["chrom", "pos"])
