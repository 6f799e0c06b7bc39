"""Opening BAM and CRAM files, and what their headers and first reads tell."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pysam
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats import cram
from somacall.formats.contigs import match_names
from somacall.formats.reference import Reference

# Older htslib asks a public server for a CRAM's reference when these are unset.
os.environ["REF_PATH"] = os.environ["REF_CACHE"] = os.devnull
# Headers and names may hold any bytes, as they may for samtools.
pysam.set_encoding_error_handler("surrogateescape")

_ALIGN_FIRST = "Align the reads first (minimap2, pbmm2 or bwa mem), then run samtools sort and samtools index"
_PLATFORM_TAGS = {"ONT": "ont", "NANOPORE": "ont", "OXFORD_NANOPORE": "ont", "PACBIO": "hifi"}
_SHORT_READ = 600
_READS_FOR_ORDER = 200_000
_SAMPLED_CONTIGS, _SAMPLED_READS = 30, 2000  # to see which of several named samples have reads


@dataclass(frozen=True)
class Lane:
    """One file of a sample's reads, which has passed `open_alignments`."""

    path: Path
    index: Path
    fasta: Path  # what a CRAM is decoded against
    contigs: dict[str, str]  # the FASTA's name to the file's, for contigs that may hold reads


class Alignments(pysam.AlignmentFile):
    lane: Lane
    slices: NDArray[np.void]  # a CRAM's index

    def __enter__(self) -> Self:
        return self


def find_index(path: Path) -> Path:
    for suffix in (".bai", ".csi", ".crai"):
        for index in (Path(f"{path}{suffix}"), path.with_suffix(suffix)):
            if index.is_file() and (suffix == ".crai") == is_cram(path):
                return index
    raise InputError(path, "no index lies beside it", "Sort it by coordinate and run samtools index")


def is_cram(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"CRAM"


def unreadable(path: Path, where: str) -> InputError:
    """The error for records that htslib could not decode."""
    if is_cram(path):
        return InputError(
            path,
            f"cannot be decoded {where}: it was written against another reference FASTA, or is damaged",
            "Give --fasta the file that the reads were aligned to",
        )
    return InputError(
        path,
        f"cannot be read {where}: it is truncated or damaged, or its index is another file's",
        "Copy it again and rerun samtools index",
    )


def unsorted(path: Path) -> InputError:
    return InputError(path, "not a coordinate-sorted BAM or CRAM", "Run samtools sort and samtools index")


def _places_only(path: Path, fasta: Path, **options: Any) -> pysam.AlignmentFile:
    """A CRAM whose flags, places and CIGARs alone are decoded, which needs no reference bases."""
    options["format_options"] = [b"required_fields=0x2e"]
    return pysam.AlignmentFile(str(path), reference_filename=str(fasta), **options)


def _in_order(reads: Iterable[pysam.AlignedSegment]) -> bool:
    seen, last = set(), (-1, 0)
    for place in ((read.reference_id, read.reference_start) for read in reads if read.reference_id >= 0):
        if place < last if place[0] == last[0] else place[0] in seen:
            return False
        seen.add(place[0])
        last = place
    return True


def _bad_index(path: Path, fasta: Path, source: Path, cause: str) -> InputError:
    """Of an unsorted CRAM samtools leaves a useless index, and making it again would not help."""
    if is_cram(path):
        with suppress(OSError, ValueError), _places_only(path, fasta) as file:
            if not _in_order(islice(file.fetch(until_eof=True), _READS_FOR_ORDER)):
                return unsorted(path)
    return InputError(source, cause, "Rerun samtools index")


def open_alignments(path: Path, reference: Reference, index: Path | None = None) -> Alignments:
    """Open aligned, sorted, indexed and whole reads that fit the reference, or say why they are not."""
    try:
        with pysam.AlignmentFile(str(path), check_sq=False) as plain:
            lengths, binary = dict(zip(plain.references, plain.lengths, strict=True)), plain.is_bam or plain.is_cram
            by_name = re.match(r"@HD\t.*SO:queryname", str(plain.header))
    except (OSError, ValueError) as error:
        if "truncated" in str(error):
            raise InputError(path, "it is truncated", "Copy or write it again") from error
        raise InputError(path, "not a readable BAM or CRAM file", _ALIGN_FIRST) from error
    if not lengths:
        raise InputError(path, "its reads are unaligned", _ALIGN_FIRST)
    if not binary or by_name:
        raise unsorted(path)
    index, names = index or find_index(path), _match_contigs(path, lengths, reference)
    fasta = reference.named_as(lengths) if is_cram(path) else reference.indexed_path
    try:
        file = Alignments(str(path), index_filename=str(index), reference_filename=str(fasta))
        if file.is_cram:
            file.slices = cram.read_index(index)
    except (OSError, ValueError) as error:
        raise _bad_index(path, fasta, index, f"not a readable index of {path.name}") from error
    if not (cram.index_fits(path, file.slices) if file.is_cram else _bam_index_fits(path, file)):
        with suppress(OSError):  # after a failed read, closing fails too
            file.close()
        raise _bad_index(path, fasta, path, "its index belongs to another version of the file")
    if file.is_cram and not cram.is_sorted(file.slices):
        raise unsorted(path)
    filled = _contigs_with_reads(file)
    file.lane = Lane(path, index, fasta, {names[name]: name for name in names if name in filled or not filled})
    return file


@contextmanager
def opened(path: Path, reference: Reference, index: Path | None = None) -> Iterator[Alignments]:
    file = open_alignments(path, reference, index)
    try:
        yield file
    finally:
        try:
            file.close()
        except OSError as error:  # pysam may stop quietly at a damaged block, and only fail here
            raise unreadable(path, "in part") from error


def _match_contigs(path: Path, lengths: Mapping[str, int], reference: Reference) -> dict[str, str]:
    names = match_names(lengths, reference.lengths)
    remedy = "Give --fasta the file that the reads were aligned to"
    if not names:
        raise InputError(path, f"none of its contigs is in {reference.path.name}", remedy)
    for name, other in names.items():
        if lengths[name] != reference.lengths[other]:
            cause = f"{name} has {lengths[name]:,} bases, but {reference.lengths[other]:,} in {reference.path.name}"
            raise InputError(path, f"aligned to another assembly: {cause}", remedy)
    return names


def _bam_index_fits(path: Path, file: Alignments) -> bool:
    """An index of an earlier copy would hide reads: where it says that placed reads end, they must."""
    start = file.tell()
    try:
        following = next(file.fetch("*"), None)
        fits = file.tell() >> 16 <= path.stat().st_size if following is None else following.reference_id < 0
        file.seek(start)
    except OSError:
        return False
    return fits


def _contigs_with_reads(file: Alignments) -> set[str]:
    """Empty if the index does not tell."""
    if file.is_bam:
        return {row.contig for row in file.get_index_statistics() if row.mapped}
    numbers = set(file.slices["contig"].tolist())
    return set() if cram.SEVERAL_CONTIGS in numbers else {n for i, n in enumerate(file.references) if i in numbers}


def reads_outside(file: Alignments, reference: Reference) -> Counter[str]:
    """The reads on each contig that the FASTA lacks."""
    known = match_names(file.references, reference.lengths)
    if file.is_bam:
        return +Counter({row.contig: row.mapped for row in file.get_index_statistics() if row.contig not in known})
    slices, counts = file.slices, Counter[str]()
    outside = np.isin(slices["contig"], [number for number, name in enumerate(file.references) if name not in known])
    mixed = outside & np.isin(slices["container"], slices["container"][~outside])
    whole = slices[outside & ~mixed]
    with file.lane.path.open("rb") as raw, suppress(ValueError):  # damage there costs no assessed read
        for row in whole[np.unique(whole["container"], return_index=True)[1]]:
            counts[file.get_reference_name(row["contig"])] += cram.read_container(raw, int(row["container"])).reads
    if mixed.any():
        with _places_only(file.lane.path, file.lane.fasta, index_filename=str(file.lane.index)) as bare:
            for contig, start, span, *_ in slices[mixed].tolist():
                reads = bare.fetch(tid=contig, start=max(start, 0), stop=start + max(span, 1))
                placed = (read for read in reads if read.reference_start >= start and not read.is_unmapped)
                counts[file.get_reference_name(contig)] += sum(1 for _ in placed)
    return +counts


def _reads_on(file: Alignments, contigs: list[str], count: int) -> list[pysam.AlignedSegment]:
    try:
        reads = list(islice(chain.from_iterable(map(file.fetch, contigs)), count))
    except OSError as error:
        raise unreadable(file.lane.path, "at its start") from error
    if file.is_cram and not _in_order(reads):
        raise unsorted(file.lane.path)
    return reads


def first_reads(file: Alignments, count: int = 200) -> list[pysam.AlignedSegment]:
    return _reads_on(file, list(file.lane.contigs.values()), count)


def read_groups(file: Alignments) -> list[dict[str, str]]:
    lines = re.findall(r"^@RG\t.*", str(file.header), re.MULTILINE)
    return [dict(re.findall(r"\t(\w\w):([^\t\r]+)", line)) for line in lines]


def sample_name(file: Alignments) -> str | None:
    """The one sample that the reads are of, if the read groups name it. Several are refused."""
    samples = {group.get("ID"): group["SM"].strip() for group in read_groups(file) if group.get("SM", "").strip()}
    names = set(samples.values())
    if len(names) > 1:  # a header may keep the read groups of samples that were filtered out
        contigs = list(file.lane.contigs.values())[:_SAMPLED_CONTIGS]
        reads = chain.from_iterable(_reads_on(file, [contig], _SAMPLED_READS) for contig in contigs)
        seen = {samples.get(str(read.get_tag("RG"))) if read.has_tag("RG") else None for read in reads}
        names = names if None in seen else set(filter(None, seen))
    if len(names) > 1:
        cause = f"it holds the reads of {len(names)} samples, such as {' and '.join(sorted(names)[:2])}"
        remedy = "Take out one sample's read groups with samtools view -r; if all are one sample, give them one SM"
        raise InputError(file.lane.path, cause, remedy)
    return names.pop() if names else None


def detect_platform(file: Alignments) -> str:
    """`ont`, `hifi` or `illumina`. The reads outrank the header, whose PL is often a tool's default."""
    reads = [read for read in first_reads(file) if read.query_length]
    tags = [group.get("PL", "") for group in read_groups(file)]
    named = next((_PLATFORM_TAGS[tag.upper()] for tag in tags if tag.upper() in _PLATFORM_TAGS), None)
    if any(read.is_paired for read in reads):
        return "illumina"
    if any(re.match(r"m\d+\w*_\d{6}_\d{6}\w*/\d+/", read.query_name or "") for read in reads):
        return "hifi"
    if any(re.match(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", read.query_name or "") for read in reads):
        return "ont"
    if named or max((read.query_length for read in reads), default=0) <= _SHORT_READ:
        return named or "illumina"
    # Most HiFi bases have the top quality; Nanopore's spread out.
    qualities = np.concatenate([np.asarray(read.query_qualities or [0]) for read in reads])
    return "hifi" if np.mean(qualities == qualities.max()) > 0.4 else "ont"
