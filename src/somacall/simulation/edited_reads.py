"""The pass over real reads that spiking and thinning share: a tumor, and perhaps a normal, from edited windows."""

from contextlib import ExitStack
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from somacall.progress import progress
from somacall.simulation.real_reads import FLANK, ReadWindow, RealReads
from somacall.simulation.records import Bytes, Indexes, SortedBatch, SortingWriter, sorted_batch
from somacall.simulation.rounds import in_workers, rounds
from somacall.simulation.settings import RealSample
from somacall.simulation.sites import chances

Seen = TypeVar("Seen")
Choice = TypeVar("Choice")
Tally_co = TypeVar("Tally_co", covariant=True)
_WINDOWS_PER_THREAD = 8


class Editor(Protocol[Seen, Choice, Tally_co]):
    """`look` and `edit` may run in a worker, so they change nothing. `choose` sees the windows in order."""

    def look(self, window: ReadWindow) -> Seen: ...

    def choose(self, seen: Seen) -> Choice: ...

    def edit(self, window: ReadWindow, choice: Choice) -> tuple[tuple[Bytes, Bytes], Tally_co]:
        """The tumor's and the normal's records that are due in this window."""


class Split:
    """Which molecules go to the tumor, and which to the normal."""

    def __init__(self, settings: RealSample, reads: RealReads) -> None:
        self._seed = settings.seed
        wanted, split = (settings.depth, settings.normal_depth), settings.split or bool(settings.normal_depth)
        self.tumor_share, self.normal_share = (0.5, 0.5) if split else (1.0, 0.0)
        if any(wanted):
            reads.check_depth(sum(depth or 0 for depth in wanted) * (1 if all(wanted) or not split else 1.05))
            tumor, normal = (depth / reads.depth if depth else 0 for depth in wanted)
            self.tumor_share, self.normal_share = tumor or 1 - normal, (normal or 1 - tumor) * split

    def of(self, molecules: Indexes) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        ranks = chances(molecules, self._seed)
        return ranks < self.tumor_share, (ranks >= self.tumor_share) & (ranks < self.tumor_share + self.normal_share)


def write_edited(
    folder: Path, reads: RealReads, editor: Editor[Seen, Choice, Tally_co], paired: bool, compression: int, threads: int
) -> list[Tally_co]:
    """Write tumor.bam, and normal.bam if `paired`. Several threads read each window twice, and one thread once."""

    def look(number: int) -> tuple[int, bool, Seen] | None:
        window = reads.window(number)
        return (number, bool(window.counted.any()), editor.look(window)) if len(window.records) else None

    def edit(chosen: tuple[int, Choice]) -> tuple[list[SortedBatch], Tally_co]:
        window = reads.window(chosen[0])
        samples, tally = editor.edit(window, chosen[1])
        contig, start, floor = reads.numbers[window.contig], window.start + FLANK, window.floor - FLANK
        return [sorted_batch([(raw, floor)], contig, start, compression) for raw in samples[: 1 + paired]], tally

    tallies, any_reads, step = [], False, "Editing reads"
    with ExitStack() as stack:
        reach = stack.enter_context(progress(step, len(reads.stretches)))
        writers = [
            stack.enter_context(
                SortingWriter(folder / f"{name}.bam", reads.lengths, reads.read_groups(name), compression, threads)
            )
            for name in ("tumor", "normal")[: 1 + paired]
        ]
        for numbers in rounds(range(len(reads.stretches)), threads, _WINDOWS_PER_THREAD * threads):
            chosen = []
            for number, has_reads, seen in filter(None, in_workers(look, numbers, threads, step)):
                chosen.append((number, editor.choose(seen)))
                any_reads |= has_reads
            for batches, tally in in_workers(edit, chosen, threads, step):
                for writer, batch in zip(writers, batches, strict=True):
                    writer.add(batch)
                tallies.append(tally)
            reach(numbers[-1] + 1)
    if not any_reads:
        raise reads.no_reads()
    return tallies
