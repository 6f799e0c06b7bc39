"""Contig names across files that spell them differently."""

import re
from collections.abc import Collection, Iterable


def plain_name(contig: str) -> str:
    """The spelling that `chr20`, `20` and RefSeq's `NC_000020.11`, or `chrM` and `MT`, share."""
    if contig.startswith("NC_") and (accession := _ACCESSIONS.get(contig.partition(".")[0])):
        return accession
    name = contig[3:] if contig[:3].lower() == "chr" else contig
    if name.endswith(".0") and name[:-2].isdigit():  # a column of chromosomes that was saved as numbers
        return name[:-2]
    return {"M": "MT", "m": "MT", "mt": "MT", "x": "X", "y": "Y"}.get(name, name)


def match_names(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Map each of `names` to its spelling in `known`; those without one are left out."""
    exact = dict.fromkeys(known)
    plain = {plain_name(name): name for name in reversed(exact)}
    matched = {name: name if name in exact else plain.get(plain_name(name)) for name in names}
    return {name: other for name, other in matched.items() if other is not None}


def extra_contigs(names: Collection[str]) -> set[str]:
    """The decoy, HLA, alt, unplaced and viral contigs of a reference that has chromosomes too."""
    if not any(plain_name(name) in _LENGTHS for name in names):
        return set()
    return set(filter(_EXTRA.search, names))


def assembly_of(lengths: dict[str, int]) -> str | None:
    """`GRCh37` or `GRCh38` if a chromosome has that assembly's length."""
    for name, length in lengths.items():
        known = _LENGTHS.get(plain_name(name), ())
        if length in known:
            return ("GRCh37", "GRCh38")[known.index(length)]
    return None


def assembly_named(text: str) -> str | None:
    """The human assembly that a build's name, or a FASTA's path, speaks of, if it is one alone."""
    found = [name for name, pattern in _NAMES.items() if re.search(pattern, text, re.IGNORECASE)]
    return found[0] if len(found) == 1 else None


_EXTRA = re.compile(
    r"_(alt|fix|random|decoy|hap\d+)$|^(chr)?("
    r"Un([_.]|$)|HLA-|hs3[78]d\d|HSCHR|CHR_H|HG\d+.*_PATCH|N[TW]_\d|(GL|JH|K[BEINQVZ]|M[LU]|JTFH)\d{6}"
    r"|(EBV|CMV|HBV|HCV|HHV|HIV|HPV|HTLV|KSHV|MCV|MCPyV|SV40|phiX|lambda|pUC19)(?![a-z])|NC_007605|NC_001422)",
    re.IGNORECASE,
)
_NAMES = {
    "NCBI36": r"hg18|ncbi36|^36(\.\d)?$",
    "GRCh37": r"grch37|hg19|\bb37|hs37|v37|assembly19|^37$",
    "GRCh38": r"grch38|hg38|hs38|assembly38|^38$",
}
_LENGTHS = {
    "1": (249250621, 248956422), "2": (243199373, 242193529), "3": (198022430, 198295559),
    "4": (191154276, 190214555), "5": (180915260, 181538259), "6": (171115067, 170805979),
    "7": (159138663, 159345973), "8": (146364022, 145138636), "9": (141213431, 138394717),
    "10": (135534747, 133797422), "11": (135006516, 135086622), "12": (133851895, 133275309),
    "13": (115169878, 114364328), "14": (107349540, 107043718), "15": (102531392, 101991189),
    "16": (90354753, 90338345), "17": (81195210, 83257441), "18": (78077248, 80373285),
    "19": (59128983, 58617616), "20": (63025520, 64444167), "21": (48129895, 46709983),
    "22": (51304566, 50818468), "X": (155270560, 156040895), "Y": (59373566, 57227415),
}  # fmt: skip
_ACCESSIONS = {f"NC_{number:06}": name for number, name in enumerate(_LENGTHS, 1)} | {"NC_012920": "MT"}
