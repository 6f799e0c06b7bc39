import re
from itertools import product

import pandas as pd
import pytest

from somacall.errors import InputError
from somacall.formats.alleles import normalize
from somacall.formats.hotspots import DRIVERS, builtin_drivers, read_hotspots
from somacall.formats.maf import read_mutations
from somacall.formats.reference import Reference
from somacall.formats.vcf import read_vcf
from somacall.formats.vcf_output import column_line

MAF = """#version 2.4
Hugo_Symbol\tChromosome\tStart_Position\tReference_Allele\tTumor_Seq_Allele1\tTumor_Seq_Allele2\tHGVSp_Short
B\t7\t9\tG\tA\tG\tp.G2D
A\t7\t5\tT\tT\t-\tp.F1fs
B\t7\t9\t-\t-\tCC\tp.G2fs
"""
TABLE = "7\t9\tG\tA\tB\tMissense\tG2D\tx\n7\t5\tT\t-\tA\tDEL\tF1fs\tx\n7\t9\t-\tCC\tB\tINS\tG2fs\tx\n"
VCF = f"""##fileformat=VCFv4.2
{column_line([])}
7\t4\tF1fs\tTT\tT\t.\t.\tGENE=A
7\t9\tG2D\tG\tA\t.\t.\tGENE=B
7\t9\tG2fs\tG\tGCC\t.\t.\tGENE=B
"""
CODE = dict(zip(map("".join, product("TCAG", repeat=3)),
                "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG", strict=True))  # fmt: skip
COMPLEMENT = str.maketrans("ACGT", "TGCA")


@pytest.fixture
def hotspots(tmp_path):
    (fasta := tmp_path / "a.fa").write_text(">chr7\nGATTTTCAGCAT\n")

    def read(text):
        (path := tmp_path / "list.txt").write_text(text, newline="")
        return read_hotspots(path, Reference(fasta)).to_numpy().tolist()

    return read


@pytest.mark.parametrize("text", [MAF, TABLE, VCF, TABLE + TABLE, "\ufeffMy list\r\n" + TABLE.replace("\t", ";")])
def test_each_kind_of_list_gives_the_same_alleles(hotspots, text):
    assert hotspots(text) == [
        ["chr7", 1, "AT", "A", "A F1fs"],
        ["chr7", 8, "G", "A", "B G2D"],
        ["chr7", 8, "G", "GCC", "B G2fs"],
    ]


@pytest.mark.parametrize("text", ["Chr,Position\n7,9\n", "chr7\t9\n", f"{column_line([])}\n7\t9\t.\tG\t.\t.\t.\t.\n"])
def test_positions_alone(hotspots, text):
    assert hotspots(text) == [["chr7", 8, "", "", "chr7:9"]]


def test_a_wrong_ref_among_right_ones_counts_by_position(hotspots, caplog):
    spots = hotspots(TABLE + "7\t1\tG\tC\n7\t2\tA\tC\n7\t11\tC\tT\n8\t5\tA\tC\n")
    assert spots[-1] == ["chr7", 10, "", "", "chr7:11"]
    assert "1 hotspots have another REF" in caplog.text and "1 hotspots lie outside" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("7\t1\tC\tT\n7\t2\tC\tT\n", "another assembly"),
        ("9\t1\tC\tT\n", "none of its contigs"),
        ("chrom\tstart\tend\n7\t8\t9\n", "counted from 1"),
        ("7\t8\t9\n", "no column named"),
        (TABLE + "7\t3\tT\tdel\n", "line 4 is not a mutation"),
        ("chrom,pos,ref,alt,NCBI_Build\n7,1,G,A,37\n7,2,A,C,GRCh38\n", "mixes the assemblies"),
    ],
)
def test_faults_are_named(hotspots, text, cause):
    with pytest.raises(InputError, match=cause):
        hotspots(text)


def test_a_vcf_names_the_carriers_of_each_mutation(tmp_path):
    (path := tmp_path / "a.vcf").write_text(
        f"{column_line(list('abc'))}\n7\t9\t.\tG\tA,T\t.\t.\t.\tGT\t0/1\t0/0\t1/2\n"
    )
    assert read_mutations(path).table[["sample", "alt"]].to_numpy().tolist() == [["a", "A"], ["c", "A"], ["c", "T"]]


def test_no_driver_is_placed_on_an_unknown_assembly(tmp_path):
    (fasta := tmp_path / "a.fa").write_text(">chr7\nGATTTTCAGCAT\n")
    drivers = builtin_drivers(Reference(fasta))
    assert drivers.empty and list(drivers) == ["chrom", "pos", "ref", "alt", "name"]


def test_drivers_are_in_the_public_tables(data):
    drivers = pd.read_csv(DRIVERS, sep="\t", comment="#", dtype={"chrom": str})

    def alleles(table, pos):
        return list(zip(table["chrom"], table[pos], table["ref"], table["alt"], strict=True))

    hotspots = {
        build: pd.read_csv(data / f"cancer/cancerhotspots_v2_{build}.tsv", sep="\t", dtype={"chrom": str},
                           usecols=range(4), names=["chrom", "pos", "ref", "alt"])
        for build in ("GRCh37", "GRCh38")
    }  # fmt: skip
    for build, public in hotspots.items():
        assert set(alleles(drivers.query("source == 'cancerhotspots'"), build)) <= set(alleles(public, "pos"))
    docm = read_vcf(data / "cancer/DoCM.GRCh38.vcf.gz").records
    docm = docm.assign(chrom=docm["chrom"].str.removeprefix("chr"), pos=docm["pos"] + 1)
    assert set(alleles(drivers.query("source == 'DoCM'"), "GRCh38")) <= set(alleles(docm, "pos"))
    laml = read_mutations(data / "cancer/tcga_laml.maf.gz").table.replace({"ref": {"": "-"}})
    assert set(alleles(drivers.query("source == 'TCGA-LAML'"), "GRCh37")) <= set(alleles(laml, "pos"))
    assert set(drivers.query("source == 'literature'")["gene"]) == {"TERT", "CALR", "EGFR"}
    # Within a gene, the two assemblies differ by one shift.
    assert ((drivers["GRCh37"] - drivers["GRCh38"]).groupby(drivers["gene"]).nunique() == 1).all()


def test_drivers_agree_with_the_real_references(data):
    drivers = pd.read_csv(DRIVERS, sep="\t", comment="#", dtype={"chrom": str})
    colo829 = Reference(data / "reads/colo829/reference.fa.gz")
    found = builtin_drivers(colo829)
    assert len(found) == len(drivers)  # a wrong REF would have been dropped
    truth = normalize(read_vcf(data / "reads/colo829/truth.vcf").records, colo829)
    assert found.merge(truth)["name"].tolist() == ["TERT promoter C228T", "BRAF V600E"]
    on_20_and_21 = builtin_drivers(Reference(data / "reference/GRCh37.20_21.fa.gz"))
    assert len(on_20_and_21) == drivers["chrom"].isin(["20", "21"]).sum()
    grch38 = builtin_drivers(Reference(data / "reference/GRCh38.partial.fa.gz"))
    assert len(grch38) == drivers["chrom"].isin(["11", "20"]).sum() and set(grch38["chrom"]) == {"chr11", "chr20"}


def test_a_name_is_a_whole_change_in_the_frame_of_its_allele():
    drivers = pd.read_csv(DRIVERS, sep="\t", comment="#")
    assert not drivers.duplicated(["gene", "GRCh37", "ref", "alt"]).any()
    for row in drivers.query("gene != 'TERT'").itertuples():
        name, gain = row.change.split(" (")[0], len(row.alt.strip("-")) - len(row.ref.strip("-"))
        if name.startswith("c.") or name.endswith("*"):  # a splice site, or a stop, which a frameshift can make too
            assert row.gene in {"ASXL1", "DNMT3A", "PPM1D", "TET2"}, row
        elif "fs" in name:
            assert gain % 3, row
        else:
            parts = re.fullmatch(r"([A-Z])(\d+)(?:_[A-Z](\d+))?(delins|del|dup|ins|)([A-Z]*)", name)
            old, first, last, kind, new = parts.groups()
            span = int(last or first) - int(first) + 1
            assert gain == 3 * {"dup": span, "ins": len(new)}.get(kind, len(new) - span), row
            assert kind or new != old, row


def translate(bases):
    return "".join(CODE.get(bases[i : i + 3], "X") for i in range(0, len(bases) - 2, 3))


def protein_change(before, after, first):
    """The HGVS name of an in-frame change, where `first` is the number of the first residue."""
    start = next(i for i, (old, new) in enumerate(zip(before + ".", after + ",", strict=False)) if old != new)
    end, new = len(before), after[start:]
    while end > start and new.endswith(before[end - 1]):
        end, new = end - 1, new[:-1]

    def residues(start, end):
        return "_".join(f"{before[i]}{first + i}" for i in sorted({start, end - 1}))

    if start < end:
        return residues(start, end) + (new if end - start == len(new) == 1 else f"delins{new}" if new else "del")
    if before[:start].endswith(new):
        return f"{residues(start - len(new), start)}dup"
    return f"{residues(start - 1, start + 1)}ins{new}"


def test_names_are_what_the_alleles_do_to_the_protein(data):
    drivers = pd.read_csv(DRIVERS, sep="\t", comment="#", dtype={"chrom": str})
    genes = pd.read_csv(data / "annotation/refGene.hg19.txt.gz", sep="\t", header=None)
    genes[12] = genes[12].replace({"H3F3A": "H3-3A", "HIST1H3B": "H3C2"})
    on_37 = [Reference(data / f"reference/GRCh37.{name}.fa.gz") for name in ("20_21", "sparse")]
    on_37.append(Reference(data / "reads/colo829/reference.fa.gz"))
    on_38 = Reference(data / "reference/GRCh38.sparse.fa.gz")

    def base(row, pos):
        places = [(fasta, row.chrom, pos) for fasta in on_37]
        places.append((on_38, f"chr{row.chrom}", pos + row.GRCh38 - row.GRCh37))
        found = b"".join(fasta.fetch(chrom, at, at + 1) for fasta, chrom, at in places if chrom in fasta.lengths)
        return (found.decode().replace("N", "") + "N")[0]

    def name_on(row, strand, coding):
        """X stands for a residue that the references lack."""
        ref, alt = row.ref.strip("-"), row.alt.strip("-")
        if row.GRCh37 - 1 not in coding:
            return ""
        at = coding.index(row.GRCh37 - 1) + (not ref)
        if strand == "-":
            coding, at, alt = coding[::-1], len(coding) - at - len(ref), alt[::-1].translate(COMPLEMENT)
        flank = 0 if len(ref) == len(alt) else 10
        first, last = max(at // 3 - flank, 0), (at + len(ref) + 2) // 3 + flank
        bases = "".join(base(row, pos) for pos in coding[3 * first : 3 * last])
        bases, at = bases.translate(COMPLEMENT) if strand == "-" else bases, at - 3 * first
        if "N" in bases:
            return f"X{at // 3 + first + 1}"
        return protein_change(translate(bases), translate(bases[:at] + alt + bases[at + len(ref) :]), first + 1)

    in_frame = (drivers["ref"].str.strip("-").str.len() - drivers["alt"].str.strip("-").str.len()) % 3 == 0
    translated = 0
    for gene, rows in drivers[in_frame & drivers["change"].str.match(r"[A-Z]\d")].groupby("gene"):
        transcripts = []
        for strand, start, end, starts, ends in genes.loc[genes[12] == gene, [3, 6, 7, 9, 10]].to_numpy():
            exons = zip(starts.split(",")[:-1], ends.split(","), strict=False)
            transcripts.append((strand, [p for a, b in exons for p in range(max(int(a), start), min(int(b), end))]))
        for row in rows.itertuples():
            name = row.change.split(" (")[0]
            names = {name_on(row, *transcript) for transcript in transcripts}
            translated += name in names
            codon = int(re.search(r"\d+", name)[0])
            slide = 0 if len(row.ref.strip("-")) == len(row.alt.strip("-")) else 2
            assert name in names or names & {f"X{codon - i}" for i in range(slide + 1)}, (row, names)
    assert translated > 300
