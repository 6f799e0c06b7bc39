"""The tumor and the normal: each one's lanes, checked against one another, and what their first reads tell."""

import re
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from pysam import AlignedSegment

from somacall.errors import InputError
from somacall.formats.alignments import (
    Alignments,
    Lane,
    detect_platform,
    first_reads,
    opened,
    reads_outside,
    sample_name,
)
from somacall.formats.chemistry import Finding, unknown_data
from somacall.formats.library import Library, detect_library
from somacall.formats.outputs import check_name
from somacall.formats.reference import Reference
from somacall.presets import PLATFORMS
from somacall.scan.settings import Files, ScanSettings, each_file

_SAMPLED, _SAMPLED_LONG_READS = 2000, 200


@dataclass(frozen=True)
class Sample:
    name: str
    lanes: tuple[Lane, ...]
    unread: dict[str, int]  # reads on contigs that the FASTA lacks
    library: Library
    findings: tuple[Finding, ...]

    @property
    def path(self) -> Path:
        """The file that stands for it in messages."""
        return self.lanes[0].path

    @property
    def size(self) -> int:
        return sum(lane.path.stat().st_size for lane in self.lanes)

    @property
    def contigs(self) -> set[str]:
        """Those of the FASTA that may hold reads."""
        return {contig for lane in self.lanes for contig in lane.contigs}


def _open(stack: ExitStack, role: str, paths: Files, indexes: Files | None, reference: Reference) -> list[Alignments]:
    lanes, given = each_file(paths), each_file(indexes)
    if given and len(given) != len(lanes):
        cause = f"the number of indexes, {len(given)}, is not that of the --{role} files, {len(lanes)}"
        raise InputError(f"--{role}-index", cause, "Give one for each, in the same order")
    return [stack.enter_context(opened(path, reference, given[n] if given else None)) for n, path in enumerate(lanes)]


def _name(role: str, files: list[Alignments], given: str | None) -> str:
    named = {name: file.lane.path for file in files if (name := sample_name(file))}
    if len(named) > 1:
        (one, first), (other, second), *_ = named.items()
        cause = f"its sample is {other}, but that of {first} is {one}"
        raise InputError(second, cause, f"Repeat --{role} only for lanes of one sample, with one SM")
    if given is not None:
        return check_name(given, "--sample" if role == "tumor" else "--normal-sample")
    return re.sub(r"[^\w.+-]", "_", next(iter(named), files[0].lane.path.stem)).lstrip(".+-")[:150] or "sample"


def _platform(files: list[Alignments]) -> str:
    found = {detect_platform(file): file.lane.path for file in files if not files[1:] or first_reads(file, 1)}
    if len(found) > 1:
        (one, first), (other, second), *_ = found.items()
        cause = f"its reads are {other}, but those of {first} are {one}"
        raise InputError(second, cause, "Call each platform by itself, or state --platform to go ahead")
    return next(iter(found), None) or detect_platform(files[0])


def _refuse_copies(files: list[Alignments], first: list[list[AlignedSegment]]) -> None:
    """A lane that is given twice, or beside a file that it was merged into, would count twice."""
    seen: dict[object, Path] = {}
    for file, reads in zip(files, first, strict=True):
        own = {(r.query_name, r.reference_start, r.query_sequence, bytes(r.query_qualities or ())) for r in reads}
        for other, shared in Counter(seen[read] for read in own if read in seen).most_common(1):
            if 20 * shared > len(own):
                raise InputError(file.lane.path, f"it holds reads that {other} holds too", "Give each lane once")
        seen |= dict.fromkeys(own, file.lane.path)


def _sample(role: str, files: list[Alignments], name: str | None, reference: Reference, platform: str) -> Sample:
    name, long_reads = _name(role, files, name), PLATFORMS[platform].long_reads
    headers = [str(file.header) for file in files]
    first = [first_reads(file, _SAMPLED_LONG_READS if long_reads else _SAMPLED) for file in files]
    first = [[read for read in reads if not read.is_unmapped] for reads in first]
    if files[1:]:
        _refuse_copies(files, first)
    library = detect_library("\n".join(headers), [read for reads in first for read in reads], long_reads)
    findings = (unknown_data(role, header, reads, platform) for header, reads in zip(headers, first, strict=True))
    distinct = {finding["reason"]: finding for own in findings for finding in own}
    unread = sum((reads_outside(file, reference) for file in files), Counter[str]())
    return Sample(name, tuple(file.lane for file in files), unread, library, tuple(distinct.values()))


def open_samples(settings: ScanSettings, reference: Reference) -> tuple[list[Sample], str]:
    """The tumor, then any normal; and their platform."""
    with ExitStack() as stack:
        files = _open(stack, "tumor", settings.tumor, settings.tumor_index, reference)
        platform = settings.platform or _platform(files)
        tumor = _sample("tumor", files, settings.sample, reference, platform)
        if not settings.normal:
            return [tumor], platform
        for path in each_file(settings.normal):
            if any(path.samefile(lane.path) for lane in tumor.lanes):
                raise InputError(path, "given as both tumor and normal", "Give the matched normal's own file")
        files = _open(stack, "normal", settings.normal, settings.normal_index, reference)
        normal = _sample("normal", files, settings.normal_sample, reference, platform)
        if not settings.platform and PLATFORMS[_platform(files)].long_reads != PLATFORMS[platform].long_reads:
            cause = f"its reads are of another platform than the tumor's ({platform})"
            raise InputError(normal.path, cause, "Sequence both alike, or state --platform to go ahead")
    return [tumor, replace(normal, name=f"{tumor.name}_normal") if normal.name == tumor.name else normal], platform
