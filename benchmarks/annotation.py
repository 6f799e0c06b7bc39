"""Protein changes beside published tables and SnpEff, and what annotation costs.

python -m benchmarks.annotation [tables] [snpeff] [opening]
"""

import gzip
import re
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import DATA, GRCH37, row, sections
from somacall.annotation.consequences import Effects
from somacall.annotation.genes import Genes
from somacall.annotation.hgvs import trimmed
from somacall.annotation.proteins import THREE_LETTERS, Protein
from somacall.annotation.variants import name_variants
from somacall.formats.alleles import normalize
from somacall.formats.maf import read_mutations
from somacall.formats.reference import Reference
from somacall.formats.vcf import ALLELE, read_vcf

REFGENE, GENCODE = DATA / "annotation/refGene.hg19.txt.gz", DATA / "annotation/gencode.v38.chr17.gtf.gz"
RANDOM_VARIANTS = 10_000
_SNPEFF_FLAGS = ("-noLog", "-nodownload")  # or it goes online


def every_transcript(folder: Path, reference: Reference) -> Genes:
    (folder / "all.txt").write_text("\n".join(pd.read_csv(REFGENE, sep="\t", header=None)[1]))
    return Genes.load(REFGENE, reference, folder / "all.txt")


def names_on_each(variants: pd.DataFrame, genes: Genes) -> list[set[str]]:
    """Each variant's protein changes, over the transcripts whose coding bases the FASTA has there."""
    changes = [trimmed(*allele) for allele in variants[ALLELE[1:]].itertuples(index=False)]
    found = [set() for _ in changes]
    for transcript, numbers in genes.near(variants["chrom"], *np.array([change[:2] for change in changes]).T):
        effects = Effects(genes.transcript(transcript))
        for number in numbers:
            found[number].add(effects.of(changes[number]).protein_change)
    return [names - {None} for names in found]


def agrees(published: str, ours: str) -> bool:
    """Tables write a silent change as I490I, and may end a name at fs. Ours ends in ? where the FASTA has N."""
    published = re.sub(r"^([A-Z*])(\d+)\1$", r"\1\2=", published)
    if re.fullmatch(r"[A-Z]\d+fs", published):
        return re.sub(r"[A-Z]fs.*|\*$", "fs", ours) == published
    return published == ours or (ours.endswith("*?") and published.startswith(ours[:-1]))


def tables(folder: Path) -> None:
    """A variant is covered if the FASTA has its bases and 30 on each side. Splice-site rows name no protein change."""
    references = Reference(GRCH37), Reference(DATA / "reference/GRCh37.sparse.fa.gz")
    genes = [every_transcript(folder, reference) for reference in references]
    row("Table", "Covered", "Agree", "Share")
    for path in [*sorted(DATA.glob("cancer/tcga_*")), DATA / "cancer/cancerhotspots_v2_GRCh37.tsv"]:
        listed = read_mutations(path).table.drop_duplicates(ALLELE)
        listed = listed.assign(published=listed["name"].str.partition(" ")[2])
        listed = listed[listed["published"].str.contains(r"^[A-Z*]\d") & ~listed["published"].str.contains("splice")]
        if "hotspots" in path.name:  # its indels bear the name of their hotspot's commonest one
            listed = listed[listed["ref"].str.len() == listed["alt"].str.len()]
        whole, results = listed["chrom"].isin(references[0].lengths), []
        for own, rows in zip(genes, (listed[whole], listed[~whole]), strict=True):
            rows = rows[rows["chrom"].isin(own.reference.lengths)]
            around = (own.reference.fetch(c, p - 30, p + len(r) + 30) for c, p, r in rows[ALLELE[:3]].to_numpy())
            rows = rows[[b"N" not in bases for bases in around]]
            results.append(rows.assign(ours=names_on_each(rows, own)))
        both = pd.concat(results)
        same = np.array([any(agrees(one.published, name) for name in one.ours) for one in both.itertuples()])
        row(path.name, len(both), same.sum(), f"{same.mean():.4f}")
        both[~same].drop(columns="sample").to_csv(folder / f"{path.name}.differences.tsv", sep="\t", index=False)


def random_coding_variants(genes: Genes, count: int, seed: int) -> pd.DataFrame:
    """Half SNVs, a quarter deletions and a quarter insertions of up to 12 bases, of which half are duplications."""
    rng, exons, rows = np.random.default_rng(seed), genes.coding(), []
    sizes = (exons["end"] - exons["start"]).to_numpy()
    for chrom, start, end, _ in exons.iloc[rng.choice(len(exons), count, p=sizes / sizes.sum())].to_numpy():
        pos, size, kind = int(rng.integers(start, end)), rng.choice([1, 1, 2, 3, 3, 4, 6, 9, 12]), rng.random()
        bases = genes.reference.fetch(chrom, pos, pos + size + 1).decode()
        if kind < 0.5:
            rows.append((chrom, pos, bases[0], rng.choice([base for base in "ACGT" if base != bases[0]])))
        elif kind < 0.75:
            rows.append((chrom, pos, bases, bases[0]))
        else:
            rows.append(
                (chrom, pos, bases[0], bases if kind < 0.875 else bases[0] + "".join(rng.choice(list("ACGT"), size)))
            )
    return normalize(pd.DataFrame(rows, columns=ALLELE), genes.reference).sort_values(ALLELE, ignore_index=True)


def run_snpeff(folder: Path, genes: Genes, variants: pd.DataFrame) -> pd.Series:
    """Its ANN field for each variant, from a database of the same transcripts."""
    (database := folder / "data/genome").mkdir(parents=True, exist_ok=True)
    table = pd.read_csv(REFGENE, sep="\t", header=None)
    table[table[1].isin(genes.table["transcript"]) & table[2].isin(["chr20", "chr21"])].to_csv(
        database / "genes.refseq", sep="\t", index=False
    )
    (database / "sequences.fa").write_bytes(gzip.decompress(GRCH37.read_bytes()))
    code = re.search(r"(?m)^codon\.Standard.*", Path("/etc/snpeff/snpEff.config").read_text())[0]
    (config := folder / "snpEff.config").write_text(f"data.dir = {folder / 'data'}\ngenome.genome : genome\n{code}\n")
    lines = (f"{chrom}\t{pos + 1}\t.\t{ref}\t{alt}\t.\tPASS\t.\n" for chrom, pos, ref, alt in variants.to_numpy())
    (folder / "in.vcf").write_text(
        "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n" + "".join(lines)
    )
    common = ["-c", config, *_SNPEFF_FLAGS]
    jar = ["java", "-Xmx3g", "-jar", "/usr/share/java/snpeff.jar"]
    subprocess.run(
        [*jar, "build", *common, "-refSeq", "-noCheckCds", "-noCheckProtein", "genome"], check=True, capture_output=True
    )
    with (folder / "out.vcf").open("w") as out:
        subprocess.run([*jar, "ann", *common, "-noStats", "genome", folder / "in.vcf"], check=True, stdout=out)
    return read_vcf(folder / "out.vcf", info=["ANN"]).records["info_ANN"]


def described(name: str, protein: str) -> str:
    """The protein that a p. name describes, or for a frameshift the residues before it.

    SnpEff spells many changes in another way than HGVS does: a duplication as an insertion, say.
    """
    for letter, code in THREE_LETTERS.items():
        name = name.replace(code, letter)
    parts = re.fullmatch(r"p\.[A-Z*](\d+)(?:_[A-Z*](\d+))?(delins|del|dup|ins)?([A-Z*]*)(fs.*|ext.*|=|\?|\*\?)?", name)
    if not parts:
        return "unknown"
    start, end, verb, residues = int(parts[1]) - 1, int(parts[2] or parts[1]), parts[3], parts[4]
    if parts[5] == "=":
        return protein
    if (parts[5] or "").startswith(("fs", "?")):
        return protein[:start]
    old = protein[start:end]
    new = {"dup": 2 * old, "ins": old[:1] + residues + old[1:]}.get(verb, residues)
    changed = (protein[:start] + new + protein[end:]).partition("*")[0]
    if changed[:1] != protein[:1]:
        return ""
    return changed if changed == protein[:-1] or "*" in new or end < len(protein) else protein[:-1] + "+"


def _difference(one: pd.Series, protein: str) -> str:
    ours, theirs = (described(name, protein).removesuffix("*") for name in (one["hgvs_p"], one["their_p"]))
    lost = "stop_lost" in one["consequence"] and "stop_lost" in one["their_consequence"]
    if ours == theirs or lost:
        return "none"
    if re.search("splice_(donor|acceptor)", one["consequence"]):
        return "a splice site is lost, and only SnpEff names a protein"
    if one["hgvs_p"] == "p.?":
        return "the FASTA breaks the transcript's frame"
    if not one["their_p"] or ("fs" in one["their_p"] and re.search(r"\d[-+]\d", one["hgvs_c"])):
        return "an indel across an exon's edge leaves the splice site whole"
    return "other"


def snpeff(folder: Path, seed: int = 3) -> None:
    genes = Genes.load(REFGENE, Reference(GRCH37))
    variants = random_coding_variants(genes, RANDOM_VARIANTS, seed)
    both = variants.join(name_variants(variants, genes))
    theirs = []
    for transcript, field in zip(both["transcript"], run_snpeff(folder, genes, variants), strict=True):
        entries = (entry.split("|") for entry in field.split(","))
        theirs.append(next((cells[1], *cells[9:11]) for cells in entries if cells[6].partition(".")[0] == transcript))
    both[["their_consequence", "their_c", "their_p"]] = theirs
    same_c = both["hgvs_c"] == both["their_c"].str.replace(r"(del|dup)[ACGT]+", r"\1", regex=True)
    proteins = {one.name: Protein(one).residues for one in map(genes.transcript, genes.table.index) if one.is_coding}
    both = both.fillna({"hgvs_p": ""})
    both["difference"] = both.apply(lambda one: _difference(one, proteins.get(one["transcript"], "")), axis=1)
    same_p, snv = both["difference"] == "none", both["ref"].str.len() == both["alt"].str.len()
    row("Variants", "Number", "Same c. name", "Same protein")
    for name, rows in (("SNVs", snv), ("Indels", ~snv), ("All", snv | ~snv)):
        row(name, rows.sum(), f"{same_c[rows].mean():.4f}", f"{same_p[rows].mean():.4f}")
    for cause, count in both.loc[~same_p, "difference"].value_counts().items():
        row(cause, count)
    both[~(same_c & same_p)].to_csv(folder / "snpeff.differences.tsv", sep="\t", index=False)


def opening(folder: Path) -> None:
    """GENCODE 38 has 3.1 million lines: chr17 repeated 17 times is a little more."""
    lines = gzip.decompress(GENCODE.read_bytes())
    path, reference = folder / "genome.gtf.gz", Reference(DATA / "reference/GRCh38.sparse.fa.gz")
    if not path.exists():
        with gzip.open(path, "wb", compresslevel=6) as file:
            for copy in range(17):
                file.write(lines.replace(b'"ENSG000', b'"ENSG%03d' % copy).replace(b'"ENST000', b'"ENST%03d' % copy))
    for name, fasta in ((path, reference), (REFGENE, Reference(DATA / "reference/GRCh37.sparse.fa.gz"))):
        started = time.process_time()
        genes = Genes.load(name, fasta)
        row(name.name, f"{len(genes.table)} genes", f"{time.process_time() - started:.1f} CPU s")


if __name__ == "__main__":
    sections(tables, snpeff, opening)
