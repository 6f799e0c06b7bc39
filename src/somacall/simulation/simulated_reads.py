"""One simulated sample's BAM: fragments are drawn window by window, and sequenced on several cores."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.formats.intervals import Intervals
from somacall.progress import progress
from somacall.simulation import genome
from somacall.simulation.chemistry import prepare
from somacall.simulation.fragments import SimulationPlan, Specimen, draw_fragments, reads_of
from somacall.simulation.profile import with_stutter
from somacall.simulation.records import SortedBatch, SortingWriter, read_group, sorted_batch
from somacall.simulation.rounds import in_workers, rounds
from somacall.simulation.sequencer import sequence
from somacall.simulation.settings import Artifacts
from somacall.simulation.sites import window_sites

_PART_BASES = 8_000_000  # of fragments, sequenced at a time
_WINDOW_BASES = 100_000_000  # and drawn at a time
_WINDOWS_HELD = 8  # up to 70 MB each. Drawing takes a fifth of the time, so more cores than that would gain little.
_FLANK = 300  # of reference around a window's fragments, so that repeats and long alleles are whole


class _Window(NamedTuple):
    number: int
    contig: str
    origin: int  # of the reference that its reads need
    stop: int
    earlier_stop: int  # that of the contig's earlier windows
    parts: list[tuple[NDArray, int]]  # reads, and a position before which no later one lies


def _drawn(
    plan: SimulationPlan, sample: Specimen, stretches: list[tuple[str, int, int]], reach: int
) -> Iterator[_Window]:
    rng = np.random.default_rng([plan.seed, *sample.name.encode()])
    serial, stops = (sample.name == "normal") << 44, dict[str, int]()
    for number, (contig, start, end) in enumerate(stretches):
        fragments = draw_fragments(plan, sample, contig, start, end, rng)
        if not len(fragments):
            continue
        fragments["name"], serial = serial + np.arange(len(fragments)), serial + len(fragments)
        origin, stop = int(fragments["start"][0]) - _FLANK, int(fragments["end"].max()) + _FLANK
        edges = np.flatnonzero(np.diff(np.cumsum(fragments["end"] - fragments["start"]) // _PART_BASES)) + 1
        parts = [
            (reads_of(part, plan.profile, rng), min(int(part["start"][-1]), end - reach) - _FLANK)
            for part in np.split(fragments, edges)
        ]
        yield _Window(number, contig, origin, stop, stops.get(contig, 0), parts)
        stops[contig] = max(stop, stops.get(contig, 0))


def write_reads(
    folder: Path, plan: SimulationPlan, sample: Specimen, artifacts: Artifacts, compression: int, threads: int
) -> None:
    library, lengths = plan.library, plan.reference.lengths
    stutter = library.normal_stutter if sample.name == "normal" and library.normal_stutter else library.stutter
    plan = replace(plan, profile=with_stutter(plan.profile, stutter))
    chemistry, reach = prepare(plan.profile, artifacts.inflated_qualities), plan.longest // 2 + 1
    numbers = {contig: number for number, contig in enumerate(lengths)}
    by_contig = dict(list(plan.variants.groupby("chrom")))
    around = Intervals({contig: spans + np.array([-reach, reach]) for contig, spans in plan.territory.spans.items()})
    stretches = list(genome.windows(around, int(np.clip(_WINDOW_BASES / sample.depth, 5000, genome.WINDOW))))

    def sequenced(window: _Window) -> SortedBatch:
        contig, origin, stop = window.contig, window.origin, window.stop
        ref = plan.reference.array(contig, origin, stop)
        ref[~genome.covered(plan.territory.spans[contig], origin, stop)] = ord("N")
        variants = by_contig.get(contig, plan.variants[:0])
        variants = variants[variants["end"].gt(origin) & variants["pos"].lt(stop)]
        sites, text = window_sites(ref, contig, origin, variants, plan.profile, artifacts)
        parts = (
            (sequence(reads, numbers[contig], origin, ref, sites, text, chemistry, sample.name), floor)
            for reads, floor in window.parts
        )
        return sorted_batch(parts, numbers[contig], window.earlier_stop, compression)

    step, groups = f"Simulating the {sample.name}", [read_group(sample.name, plan.profile.platform)]
    with (
        SortingWriter(folder / f"{sample.name}.bam", lengths, groups, compression, threads) as writer,
        progress(step, len(stretches)) as report,
    ):
        for windows in rounds(_drawn(plan, sample, stretches, reach), threads, _WINDOWS_HELD):
            for batch in in_workers(sequenced, windows, threads, step):
                writer.add(batch)
            report(windows[-1].number + 1)
            windows.clear()  # before the next are drawn
