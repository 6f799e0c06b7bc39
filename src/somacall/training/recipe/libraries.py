"""The real libraries: what each is, which may be trained on, and their folds by person."""

import csv
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from somacall.simulation.settings import Thinning

# The two people with most libraries are apart, each with their parent.
FIXED_FOLDS = {"NA12878": 0, "NA12892": 0, "HG002": 1, "HG003": 1}


@dataclass(frozen=True)
class Library:
    name: str  # its folder's, and `folder.PERSON` where that holds several people
    reads: Path
    normal: Path | None
    fasta: Path
    regions: Path
    platform: str
    assay: str
    person: str
    hard: bool  # wholly or partly in paralogs or repeats, or picked for its errors
    tumor: bool
    credit: str
    kb: float
    depth: int  # the median
    consensus: bool  # its reads are UMI consensus reads
    fold: int = 0

    @property
    def group(self) -> str:
        return self.regions.parent.name

    @property
    def known(self) -> Path | None:
        """The VCF of its known variants."""
        path = self.regions.with_name("known.vcf")
        return path if path.exists() else None

    @property
    def r9(self) -> bool:
        return self.name.startswith("ont-r9")

    @property
    def trainable(self) -> bool:
        """Unnamed donors' consent is undocumented, and the models are not for R9 or for linked reads."""
        return not (self.tumor or self.r9 or self.name.startswith("tenx") or self.person.startswith("unnamed"))

    def thinning(self, **settings: Any) -> Thinning:
        """Settings that thin it in its regions. Consensus reads and amplicons share ends without being copies."""
        distinct = self.consensus or self.assay == "amplicon"
        return Thinning(self.reads, self.fasta, intervals=self.regions, keep_duplicates=distinct, **settings)


def _entries(data: Path, row: dict[str, str]) -> list[Library]:
    folder = data / "libraries" / row["name"]
    paired = (folder / "normal.bam").exists()
    library = Library(
        name=row["name"],
        reads=folder / ("tumor.bam" if paired else "reads.bam"),
        normal=folder / "normal.bam" if paired else None,
        fasta=data / f"reference/{row['assembly']}.sparse.fa.gz",
        regions=folder / "regions.bed",
        platform=row["platform"],
        assay=row["assay"],
        person=row["sample"],
        hard=row["hard_region"] != "no",
        tumor=row["kind"] == "tumor",
        credit=f"{row['sample']}, {row['repository']} ({row['licence']})",
        kb=float(row["kb_20x"]),
        depth=int(row["median_depth"]),
        consensus=row["duplicates_marked"] == "consensus",
    )
    if library.reads.exists():
        return [library]
    people = sorted(folder.glob("*.bam"))
    return [replace(library, name=f"{library.name}.{bam.stem}", reads=bam, person=bam.stem) for bam in people]


def _folds(libraries: list[Library]) -> dict[str, int]:
    """Each person, from the largest library down, joins the fold with less of that platform and hardness."""
    folds, kb = dict(FIXED_FOLDS), Counter[tuple[str, bool, int]]()
    for library in sorted(libraries, key=lambda library: (library.person not in FIXED_FOLDS, -library.kb)):
        kind = library.platform, library.hard
        fold = folds.setdefault(library.person, int(kb[*kind, 1] < kb[*kind, 0]))
        kb[*kind, fold] += round(1000 * library.kb) * library.trainable
    return folds


def read_libraries(data: Path) -> list[Library]:
    """Those of `data`/libraries/libraries.tsv, in its order."""
    with (data / "libraries/libraries.tsv").open(encoding="utf-8") as file:
        libraries = [library for row in csv.DictReader(file, delimiter="\t") for library in _entries(data, row)]
    folds = _folds(libraries)
    return [replace(library, fold=folds[library.person]) for library in libraries]
