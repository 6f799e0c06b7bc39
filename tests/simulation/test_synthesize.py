from collections import Counter
from dataclasses import replace

import numpy as np
import pysam
import pytest

from somacall.errors import InputError
from somacall.formats.intervals import read_bed
from somacall.formats.vcf import numbers, read_vcf
from somacall.simulation import real_reads
from somacall.simulation.mixture import mix
from somacall.simulation.run import simulate
from somacall.simulation.settings import Genome, Mixture, Mutations, Sequencing, Simulation, Synthesis, Thinning, Tumor
from somacall.simulation.synthesize import synthesize
from somacall.simulation.thinning import thin
from tests.simulation.test_simulate import fractions, rows, support

SHORT_INDELS = Mutations(indel_share=0.4, duplication_share=0, max_length=6)


@pytest.fixture(scope="module")
def normals(tmp_path_factory):
    found = {}
    for platform in ("illumina", "hifi"):
        folder = tmp_path_factory.mktemp(platform)
        simulate(Simulation(Genome(length=40_000, contigs=2), tumor=Tumor(0), library=Sequencing(platform)), folder)
        found[platform] = Synthesis(folder / "tumor.bam", folder / "reference.fa", mutations=SHORT_INDELS)
    return found


def reads_of(path):
    return {(read.query_name, read.flag): read for read in pysam.AlignmentFile(path).fetch()}


@pytest.mark.parametrize("platform", ["illumina", "hifi"])
def test_truth_counts_what_was_written_and_nothing_else_changes(normals, tmp_path, monkeypatch, platform):
    monkeypatch.setattr(real_reads, "_WINDOW", 5000)
    truth = synthesize(replace(normals[platform], count=40, fractions=(0.2, 0.4)), tmp_path)
    before, after = reads_of(normals[platform].reads), reads_of(tmp_path / "tumor.bam")
    assert len(truth) >= 38 and before.keys() == after.keys()
    assert pysam.AlignmentFile(tmp_path / "tumor.bam").mapped == len(before)
    seen = np.array([sum(shown.values()) for shown in support(tmp_path / "tumor.bam", truth)])
    snv = (truth["ref"].str.len() == truth["alt"].str.len()).to_numpy()
    assert np.abs(seen - truth["alt_count"])[snv].mean() < 0.3
    assert 0.75 < seen[~snv].sum() / truth["alt_count"][~snv].sum() < 1.1
    assert 0.22 < truth["fraction"].mean() < 0.34
    for key, read in after.items():
        old = before[key]
        if read.query_sequence != old.query_sequence:
            positions = truth["pos"][truth["chrom"] == old.reference_name]
            assert positions.between(old.reference_start - 8, old.reference_end).any()
        if read.is_paired:
            mate = after[read.query_name, read.flag ^ 0xF0]
            assert (read.query_length, read.next_reference_start) == (old.query_length, mate.reference_start)
        assert ("M" in read.cigarstring) == (platform == "illumina")


@pytest.mark.parametrize("platform", ["illumina", "hifi"])
@pytest.mark.parametrize("method", ["spike", "thin"])
def test_threads_change_nothing(normals, tmp_path, monkeypatch, platform, method):
    monkeypatch.setattr(real_reads, "_WINDOW", 5000)
    source = normals[platform]
    for threads in (1, 2):
        if method == "spike":
            truth = synthesize(replace(source, split=True), tmp_path / str(threads), threads)
        else:
            settings = Thinning(source.reads, source.fasta, split=True, min_molecules=2)
            truth = thin(settings, tmp_path / str(threads), threads=threads)
    assert len(truth) > 3
    for name in ("tumor.bam", "normal.bam", "truth.vcf.gz"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()


@pytest.mark.parametrize("in_name", [True, False])
def test_all_copies_of_a_umi_get_the_variant_or_none(normals, tmp_path, in_name):
    """The caller lets them vote, so a variant on one copy would be lost."""
    source, path = normals["illumina"], tmp_path / "umi.bam"
    with pysam.AlignmentFile(source.reads) as file, pysam.AlignmentFile(path, "wb", template=file) as out:
        for read in file.fetch("chr1", 0, 8000):
            name, rng = read.query_name, np.random.default_rng(list(read.query_name.encode()))
            umi = "".join(rng.choice(list("ACGT"), 8))
            for copy in range(3):
                read.query_name = f"{name}/{copy}" + f":{umi}" * in_name
                read.set_tag("RX", None if in_name else umi)
                out.write(read)
    pysam.index(str(path))
    snvs = Mutations(indel_share=0, doublet_share=0, duplication_share=0)
    settings = replace(source, reads=path, region="chr1:1000-7000", fractions=(0.2, 0.2), mutations=snvs)
    truth = synthesize(settings, tmp_path)
    copies = Counter(
        (number, name.split("/")[0])
        for number, shown in enumerate(support(tmp_path / "tumor.bam", truth))
        for name in filter(shown.get, shown)
    )
    assert set(copies.values()) == {3} and len(copies) == pytest.approx(truth["alt_count"].sum(), rel=0.15)


def test_a_variant_lies_on_one_haplotype(normals, tmp_path):
    truth = synthesize(replace(normals["hifi"], region="chr1", fractions=(0.3, 0.4)), tmp_path)
    germline = rows(normals["hifi"].reads.with_name("germline.vcf.gz"))
    germline = germline[germline["chrom"].eq("chr1") & germline["format_GT"].isin(["0|1", "1|0"])]
    germline = germline[(germline["ref"] + germline["alt"]).str.len() == 2]
    first = {}
    for genotype, shown in zip(germline["format_GT"], support(tmp_path / "tumor.bam", germline), strict=True):
        first |= {name: alt == (genotype == "1|0") for name, alt in shown.items()}
    snvs = truth[truth["ref"].str.len() == truth["alt"].str.len()]
    shares = [
        np.mean([first[n] for n, alt in shown.items() if alt and n in first])
        for shown in support(tmp_path / "tumor.bam", snvs)
    ]
    assert len(shares) > 5 and set(shares) == {0, 1}
    assert np.abs(np.subtract.outer(truth["pos"].to_numpy(), germline["pos"].to_numpy())).min() > 10


def test_a_split_shares_no_fragment_and_spares_the_normal(normals, tmp_path):
    truth = synthesize(replace(normals["illumina"], depth=25, normal_depth=12), tmp_path)
    tumor, normal = ({name for name, _ in reads_of(tmp_path / f"{sample}.bam")} for sample in ("tumor", "normal"))
    assert not tumor & normal and len(tumor) / len(normal) == pytest.approx(25 / 12, rel=0.1)
    assert truth["depth"].mean() == pytest.approx(25, rel=0.15)
    assert fractions(tmp_path / "normal.bam", truth).mean() < 0.01
    with pytest.raises(InputError, match="80 is needed"):
        synthesize(replace(normals["illumina"], depth=80), tmp_path)
    with pytest.raises(InputError, match="would replace it"):
        synthesize(replace(normals["illumina"], reads=tmp_path / "tumor.bam"), tmp_path)
    assert synthesize(replace(normals["illumina"], count=0), tmp_path).empty
    assert not (tmp_path / "normal.bam").exists()


def test_the_command_writes_listed_variants_into_a_cram(somacall, normals, tmp_path):
    source, cram = normals["hifi"], tmp_path / "my reads.cram"
    pysam.view("-C", "-T", str(source.fasta), "-o", str(cram), str(source.reads), catch_stdout=False)
    pysam.index(str(cram))
    bases = pysam.FastaFile(source.fasta)["chr1"]
    alleles = [(9000, bases[9000:9053], bases[9000], "AF=0.9"), (12_000, bases[12_000], bases[12_000:12_061], ".")]
    lines = "".join(f"1\t{pos + 1}\t.\t{ref}\t{alt}\t.\t.\t{info}\n" for pos, ref, alt, info in alleles)
    (tmp_path / "in.vcf").write_text("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n" + lines)
    options = ["--reads", cram, "--fasta", source.fasta, "--variants", tmp_path / "in.vcf", "--fractions", 0.3, 0.3]
    somacall("synthesize", *options, "--outdir", tmp_path)
    truth = read_vcf(tmp_path / "truth.vcf.gz", info=["AF"]).records
    assert numbers(truth["info_AF"]) == pytest.approx([0.9, 0.3], abs=0.15)
    assert fractions(tmp_path / "tumor.bam", truth) == pytest.approx(numbers(truth["info_AF"]), abs=0.06)
    assert "needs --other-reads" in somacall("synthesize", *options, "--purity", 0.5, fails=True).stderr


def test_mixing_hg002_with_na12878(data, tmp_path):
    settings = Mixture(
        data / "reads/illumina/HG002.bam",
        data / "germline_truth/HG002.GRCh37.20.vcf.gz",
        data / "reads/illumina/NA12878.bam",
        data / "germline_truth/NA12878.GRCh37.20.vcf.gz",
        data / "reference/GRCh37.20_21.fa.gz",
        "20:10000001-10060000",
        confident=(data / "germline_truth/HG002.GRCh37.20.bed",),
        depth=40,
        purity=0.4,
        normal_depth=20,
    )
    summary = mix(settings, tmp_path)
    assert (summary["depth"], summary["purity"], summary["normal_depth"]) == (40, 0.4, 20)
    somatic, germline = (rows(tmp_path / f"{name}.vcf.gz", "AF") for name in ("truth", "germline"))
    for variants in (somatic, germline):
        seen = fractions(tmp_path / "tumor.bam", variants)
        assert len(variants) > 20 and seen.mean() == pytest.approx(numbers(variants["info_AF"]).mean(), abs=0.04)
    assert np.median(fractions(tmp_path / "normal.bam", somatic)) == 0
    assert read_bed(tmp_path / "confident.bed").contains(somatic["chrom"], somatic["pos"]).all()
    assert not reads_of(tmp_path / "tumor.bam").keys() & reads_of(tmp_path / "normal.bam").keys()
    alone = mix(replace(settings, normal_depth=None), tmp_path, threads=2)
    assert alone["somatic_variants"] > summary["somatic_variants"]
