"""The VCFs that say what a made-up sample holds."""

from pathlib import Path

import pandas as pd

from somacall import __version__
from somacall.formats.text import line_bytes
from somacall.formats.vcf_output import column_line, write_vcf

# column: (key, type, description)
_INFO = {
    "fraction": ("AF", "Float", "Allele fraction in the tumor sample"),
    "frequency": ("AF", "Float", "Allele frequency in the population"),
    "ccf": ("CCF", "Float", "Share of the tumor cells that carry the variant"),
    "multiplicity": ("MULTIPLICITY", "Integer", "Copies of the variant in such a cell"),
    "haplotype": ("HAPLOTYPE", "Integer", "The haplotype of germline.vcf.gz that it arose on"),
    "alt_count": ("ALT_COUNT", "Integer", "Molecules that show the variant"),
    "depth": ("DP", "Integer", "Molecules that cover it"),
    "repeat": ("REPEAT", "Integer", "Reference bases of the repeat that an indel lies in, or 0"),
    "unlisted": ("UNLISTED", "Flag", "The resource lacks this variant"),
}
_ROWS = 200_000


def _lines(variants: pd.DataFrame, info: list[str]) -> bytes:
    fields = pd.Series("", variants.index, dtype="str")
    for column in info:
        key, kind, _ = _INFO[column]
        values = variants[column]
        fields += (
            values.map({True: f";{key}", False: ""}) if kind == "Flag" else f";{key}=" + values.round(5).astype("str")
        )
    lines = variants["chrom"] + "\t" + (variants["pos"] + 1).astype("str") + "\t.\t" + variants["ref"]
    lines += "\t" + variants["alt"] + "\t.\tPASS\t" + fields.str[1:].replace("", ".")
    return line_bytes(lines + "\tGT\t" + variants["genotype"] if "genotype" in variants else lines)


def write_variants(path: Path, variants: pd.DataFrame, lengths: dict[str, int], info: list[str]) -> None:
    """Write sorted variants with the `info` columns, and with a sample if there is a `genotype` column."""
    header = ["##fileformat=VCFv4.2", f"##source=somacall {__version__}"]
    header += [f"##contig=<ID={name},length={length}>" for name, length in lengths.items()]
    for key, kind, text in map(_INFO.__getitem__, info):
        number = 0 if kind == "Flag" else "A" if key == "AF" else 1
        header.append(f'##INFO=<ID={key},Number={number},Type={kind},Description="{text}">')
    samples = ["NORMAL"] if "genotype" in variants else []
    header += ['##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">'] * len(samples)
    chunks = (_lines(variants.iloc[row : row + _ROWS], info) for row in range(0, len(variants), _ROWS))
    write_vcf(path, [*header, column_line(samples)], chunks)
