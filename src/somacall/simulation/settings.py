"""What to simulate."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from somacall.errors import InputError

if TYPE_CHECKING:  # the command's help reads the defaults here, and must not wait for Numba
    from somacall.simulation.profile import ErrorProfile


@dataclass(frozen=True)
class Genome:
    """A FASTA or a part of one; without one, `length` bases are generated."""

    fasta: Path | None = None
    region: str | None = None
    intervals: Path | None = None  # the targets, for a targeted assay
    length: int = 2_000_000
    contigs: int = 4
    sex: str | None = None  # XX or XY: a generated genome gains X and Y; XY has one copy of each
    genes: int = 0  # how many to generate; their exons are the targets of a targeted assay


@dataclass(frozen=True)
class Germline:
    vcf: Path | None = None  # the person's variants, in place of generated ones
    sample: str | None = None
    heterozygous_per_mb: float = 870  # homozygous ones are half as many
    unlisted_per_mb: float = 20  # further heterozygous variants, which the resource lacks


@dataclass(frozen=True)
class Mutations:
    """The kinds of somatic variants. Shares are of all variants; the rest are SNVs."""

    per_mb: float = 20
    indel_share: float = 0.15
    doublet_share: float = 0.02
    duplication_share: float = 0.01
    max_length: int = 100
    repeat_share: float = 0.4  # of the indels
    spectrum: str = "flat"  # a built-in name, or the path of a 96-channel table
    spectrum_sample: str | None = None  # that table's column; by default one is drawn

    def __post_init__(self) -> None:
        if self.indel_share + self.doublet_share + self.duplication_share > 1:
            cause = "with the shares of doublets and duplications it exceeds 1"
            raise InputError("--indel-share", cause, "Lower it, --doublet-share or --duplication-share")


@dataclass(frozen=True)
class Tumor:
    purity: float = 0.6
    copy_number: bool = True
    doubled: bool = False
    subclonal_share: float = 0.25
    fractions: tuple[float, float] | None = None  # VAFs, log-uniform, in place of clones
    msi: float = 0  # the share of the runs of 12 bases that have slipped
    amplifications: int = 0  # of whole genes
    amplified_copies: int = 8
    deletions: int = 0  # homozygous, of whole genes


@dataclass(frozen=True)
class Sequencing:
    platform: str = "illumina"
    profile: ErrorProfile | None = None  # by default the platform's fitted one
    assay: str = "wgs"
    depth: float = 50
    normal_depth: float = 0  # 0: no normal
    tumor_in_normal: float = 0  # share of the normal's cells
    contamination: float = 0  # share of the tumor's reads that come from another person
    gc_bias: float = 0.3
    duplicates: float = 0.02  # share of short reads; they come on top of the depth
    targets: int | None = None  # how many to generate for a targeted assay without intervals
    capture_noise: float = 0  # deviation of a target's log depth between libraries, by itself and again by batch
    stutter: float = 1  # times the profile's
    normal_stutter: float | None = None  # by default the tumor's
    assay_seed: int | None = None  # of the genome, the targets and their capture; by default the simulation's


@dataclass(frozen=True)
class Artifacts:
    """Faults of a sample or a run, kept out of the shipped models' training. They spare the normal."""

    oxidation: float = 0  # share of G that reads as T on one pair orientation
    formalin: float = 0  # share of C that reads as T on one pair orientation
    motif_error: float = 0  # share of reads that miscall the middle of `motif`, on its own strand
    motif: str = "GACTC"
    inflated_qualities: int = 0  # Phred points by which base qualities are overstated

    def __post_init__(self) -> None:
        if not self.motif or self.motif.upper().strip("ACGT"):
            raise InputError("--motif", f"{self.motif!r} is not a sequence", "Use the letters A, C, G and T")


@dataclass(frozen=True)
class Simulation:
    genome: Genome = Genome()
    germline: Germline = Germline()
    mutations: Mutations = Mutations()
    tumor: Tumor = Tumor()
    library: Sequencing = Sequencing()
    artifacts: Artifacts = Artifacts()
    aligner: str | None = None  # minimap2 or bwa
    compression: int = 1
    seed: int = 1


@dataclass(frozen=True)
class RealSample:
    """One person's reads, and how they are shared between a tumor and a normal."""

    reads: Path
    fasta: Path
    region: str | None = None
    intervals: Path | None = None
    germline: Path | None = None  # the person's variants; without them the reads show where they are
    depth: float | None = None
    normal_depth: float | None = None  # implies `split`
    split: bool = False
    keep_duplicates: bool = False  # amplicons: every fragment counts, whatever its ends and flags
    fractions: tuple[float, float] = (0.06, 0.4)  # the variants' VAFs, log-uniform
    compression: int = 1
    seed: int = 1


@dataclass(frozen=True)
class Synthesis(RealSample):
    """Spike-ins."""

    variants: Path | None = None  # what to spike in, at its AF; without them, variants are drawn
    count: int | None = None
    spacing: float = 1000  # bases per variant, unless there is a count
    mutations: Mutations = Mutations(indel_share=0.2)
    aligner: str | None = None


@dataclass(frozen=True)
class Thinning(RealSample):
    """A person's own heterozygous alleles made rare; only those of `germline`, if that is given."""

    count: int | None = None  # at most; by default as many as fit
    spacing: float = Synthesis.spacing  # the least distance between two
    min_molecules: int = 5  # that keep each allele
    indel_share: float = Synthesis.mutations.indel_share  # of the draws, while both kinds last


@dataclass(frozen=True)
class Mixture:
    """Two people's reads as one tumor. `purity` is the share of `reads`; a normal comes from `other_reads`."""

    reads: Path
    germline: Path
    other_reads: Path
    other_germline: Path
    fasta: Path
    region: str | None = None
    intervals: Path | None = None
    confident: tuple[Path, ...] = ()
    depth: float = 40
    purity: float = 0.3
    normal_depth: float | None = None
    chunk_depth: float = 4
    keep_duplicates: bool = False
    compression: int = 1
    seed: int = 1
