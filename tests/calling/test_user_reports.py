"""Inputs from other callers' bug reports. Those about samplesheets and Nextflow are in tests/pipeline."""

import subprocess

import pytest

from somacall.errors import InputError
from tests.builders import OTHER_BASE, Genome, mates, random_bases
from tests.evidence.test_long_indels import clipped_reads


def carrying(genome, *variants, share=0.3, depth=60):
    return genome.tiling(2800, 3300, depth, [(variants, share)])


def test_a_deletion_followed_by_an_insertion_is_one_replacement(genome, call):
    ends = {genome.bases[3000], genome.bases[3002]}
    variant = (3000, genome.bases[3000:3003], next(base for base in "ACGT" if base not in ends) * 5)
    reads = carrying(genome, variant)
    assert any("3D5I" in read["cigar"] for read in reads)
    assert call(genome, reads).passed == [variant]


def test_none_found_is_told_from_not_assessed(genome, call, tmp_path):
    clean = call(genome, carrying(genome))
    assert (clean.records, clean.summary["result"]) == ({}, "none_found")
    empty = call(genome, carrying(genome), "--region", "chr1:100-500")
    assert (empty.records, empty.summary["result"], empty.summary["qc"]["state"]) == ({}, "not_assessed", "fail")
    assert "LowQual" in empty.header.filters and list(empty.header.samples) == ["s"]
    assert (tmp_path / "out/s.vcf.gz.tbi").exists()
    assert call(genome, []).summary["result"] == "not_assessed"


def test_bam_and_cram_give_the_same_records(genome, call):
    reads = carrying(genome, genome.snv(3000), genome.deletion(3200, 3))
    from_bam = call(genome, genome.bam(reads)).lines
    assert len(from_bam) == 2 and call(genome, genome.bam(reads, "tumor.cram")).lines == from_bam


def test_a_cram_of_another_fasta_is_refused(genome, call, tmp_path):
    cram = genome.bam(carrying(genome), "tumor.cram")
    (tmp_path / "other").mkdir()
    with pytest.raises(InputError, match="another reference"):
        call(Genome(tmp_path / "other", random_bases(6000, 9)), cram)


@pytest.mark.parametrize("name", ["tumor.bam", "tumor.cram"])
def test_a_truncated_file_is_refused(genome, call, tmp_path, name):
    path = genome.bam(carrying(genome), name)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="truncated"):
        call(genome, path)
    assert not list(tmp_path.glob("out/*"))


def test_reads_without_qualities_are_counted_and_refused_if_they_are_all(genome, call):
    reads = carrying(genome, genome.snv(3000))
    result = call(genome, [*reads, genome.read(2950, quality=None), genome.read(2950) | {"bases": None}])
    assert result.passed == [genome.snv(3000)]
    assert (result.summary["reads"]["no_base_qualities"], result.summary["reads"]["no_bases"]) == (1, 1)
    with pytest.raises(InputError, match="no base qualities"):
        call(genome, [read | {"quality": None} for read in reads])


def test_n_is_never_an_allele(genome, call):
    unknown = [(3000, genome.bases[3000], "N"), genome.insertion(3020, "ANA")]
    assert not call(genome, [genome.read(2950 + n, 100, unknown) for n in range(5)]).records


def test_an_snv_near_the_start_of_amplicons_is_called(genome, call):
    snv = genome.snv(3004)
    reads = [genome.read(3000, 120, [snv] * (n % 100 < 13), flag=1024 * (n > 2)) for n in range(1000)]
    result = call(genome, reads)
    assert result.passed == [snv] and result.counts(snv) == (1000, 870, 130)
    assert call(genome, reads, "--assay", "wgs").summary["reads"]["duplicate"] == 997


def test_depth_has_no_cap(genome, call):
    snv = genome.snv(3050)
    reads = [genome.read(3000, 100, [snv] * (n >= 18_000), flag=16 * (n % 2)) for n in range(20_000)]
    result = call(genome, reads)
    assert result.passed == [snv] and result.counts(snv) == (20_000, 18_000, 2000)


@pytest.mark.parametrize(("copies", "assay"), [(1, "wgs"), (10, "panel"), (100, "panel")])
def test_a_tandem_duplication_in_soft_clips_is_called_at_any_depth(genome, call, copies, assay):
    duplication = genome.insertion(3059, genome.bases[3000:3060])
    reads = clipped_reads(genome, duplication, 24 * copies) + genome.tiling(2900, 3200, 50 * copies, length=150)
    assert call(genome, reads, "--assay", assay).passed == [genome.left_aligned(duplication)]


def test_a_52_base_deletion_is_called_and_a_longer_one_than_the_limit_is_counted(genome, call):
    deletion, huge = genome.deletion(3000, 52), genome.deletion(4000, 700)
    reads = genome.tiling(2800, 3300, 60, [([deletion], 0.4)], 200)
    result = call(genome, reads + [genome.read(3930 + n, 840, [huge]) for n in range(8)])
    assert result.passed == [genome.left_aligned(deletion)]
    assert [allele["length"] for allele in result.summary["beyond_limit"]["alleles"]] == [-700]
    assert "700 bases lost, 8 molecules" in result.summary["qc"]["findings"][-1]["reason"]


def test_mates_count_once_and_not_at_all_if_they_disagree(genome, call):
    snv, reads = genome.snv(3000), []
    for n in range(40):
        first, second = [snv] * (n < 15), [snv] * (n < 10 or 15 <= n < 18)
        reads += mates(genome.read(2920 + n, 100, first), genome.read(2950 + n, 100, second), f"pair{n}")
    assert call(genome, reads).counts(snv) == (40, 22, 10)


def test_adjacent_snvs_are_one_record_only_on_the_same_reads(genome, call):
    first, second = genome.snv(3000), genome.snv(3001)
    assert call(genome, carrying(genome, first, second)).passed == [(3000, first[1] + second[1], first[2] + second[2])]
    apart = carrying(genome, first, depth=40) + carrying(genome, second, depth=40)
    assert call(genome, apart).passed == [first, second]


def test_a_germline_neighbour_is_never_merged_in(genome, call):
    somatic, germline = genome.snv(3000), genome.snv(3001)
    result = call(genome, carrying(genome, somatic, germline), "--germline-resource", genome.vcf([germline]))
    assert result.passed == [somatic] and result.filters(germline) == {"NonSomatic"}


def test_an_snv_beside_a_deletion_becomes_a_replacement(tmp_path, call):
    genome = Genome(tmp_path, random_bases(2995) + "GATCAGGTTCCATG" + random_bases(3000, 1))
    reads = carrying(genome, (3000, "G", "C"))
    both = [genome.read(2930 + 2 * n, 100, [(3000, "G", "C")], flag=16 * (n % 2)) for n in range(20)]
    for read in both:
        left = 3001 - read["start"]
        read.update(cigar=f"{left}M3D{97 - left}M", bases=read["bases"][:left] + read["bases"][left + 3 :])
    plain = [read for read in reads if read["bases"] in genome.bases]
    assert call(genome, plain + both).passed == [(3000, "GGTT", "C")]


def test_listed_neighbours_make_no_cluster(genome, call):
    indel, others = (
        genome.left_aligned(genome.deletion(3000, 3)),
        [genome.snv(2940), genome.snv(3070), genome.snv(3120)],
    )
    reads = [read | {"mapq": 45} for read in carrying(genome, indel, *others)]
    listed = ["--germline-resource", genome.vcf(others[:1]), "--pon", genome.vcf(others[1:], "pon.vcf")]
    assert call(genome, reads, *listed).passed == [indel]
    assert "VariantCluster" in call(genome, reads).filters(indel)


def test_a_record_that_fails_two_filters_suits_bcftools(genome, call, tmp_path):
    snv = genome.snv(3000)
    reads = [read | {"mapq": 10} for read in carrying(genome, snv)]
    result = call(genome, reads, "--germline-resource", genome.vcf([snv]))
    assert {"LowAltMQ", "NonSomatic"} <= result.filters(snv)
    for command in (["norm", "--check-ref", "e", "-f", genome.fasta], ["merge", "--force-samples", result.vcf]):
        done = subprocess.run(["bcftools", *command, result.vcf], capture_output=True, text=True, check=True)
        assert "LowAltMQ;NonSomatic" in done.stdout and "[W::" not in done.stderr


def test_contig_names_are_matched_up(genome, call, tmp_path):
    somatic, germline = genome.snv(3000), genome.snv(3250)
    (tmp_path / "targets.bed").write_text("1\t2900\t3300\n")
    bam = genome.bam(carrying(genome, somatic, germline), contig="1")
    options = ["--germline-resource", genome.vcf([germline], contig="1"), "--intervals", tmp_path / "targets.bed"]
    result = call(genome, bam, *options)
    assert result.passed == [somatic] and result.records[germline].contig == "chr1"
    with pytest.raises(InputError, match="none of its contigs"):
        call(genome, genome.bam([], contig="scaffold"))


@pytest.mark.parametrize("option", ["--germline-resource", "--pon", "--pon-positions", "--genotype"])
def test_a_resource_of_another_assembly_is_refused_before_the_scan(genome, call, tmp_path, option):
    wrong = genome.vcf([(pos, OTHER_BASE[genome.bases[pos]], genome.bases[pos]) for pos in range(100, 5000, 50)])
    with pytest.raises(InputError, match="assembly"):
        call(genome, carrying(genome), option, wrong)
    assert not (tmp_path / "out").exists()


def test_the_given_name_outranks_the_read_group(genome, call):
    result = call(genome, genome.bam(carrying(genome), header=["@RG\tID:1\tSM:other"]))
    assert list(result.header.samples) == ["s"]


def test_the_summary_says_that_mapping_quality_left_nothing(genome, call):
    result = call(genome, [read | {"mapq": 1} for read in carrying(genome, genome.snv(3000))])
    assert not result.records and result.summary["result"] == "not_assessed"
    assert "mapping quality" in result.summary["qc"]["findings"][0]["reason"]


def test_a_listed_driver_is_reported_with_that_noted(genome, call, tmp_path):
    driver, absent, uncovered = genome.snv(3000), genome.snv(3100), genome.snv(500)
    crowd = [genome.snv(2950), genome.snv(3060)]
    listed, hotspots = genome.vcf([driver]), genome.vcf([driver, absent, uncovered], "hotspots.vcf")
    reads = [read | {"mapq": 45} for read in carrying(genome, driver, *crowd)]
    crowded = call(genome, reads, "--hotspots", hotspots, "--min-qual", 0)
    assert crowded.records[driver].info["RESCUED"] == ("VariantCluster",)
    result = call(genome, reads, "--pon", listed, "--hotspots", hotspots)
    assert driver in result.passed and result.records[driver].info["RESCUED"] == ("NonSomatic",)
    rows = [line.split("\t") for line in (tmp_path / "out/s.hotspots.tsv").read_text().splitlines()]
    table = {int(row[1]): dict(zip(rows[0], row, strict=True)) for row in rows[1:]}
    assert [table[pos]["status"] for pos in (501, 3001, 3101)] == ["not_assessed", "called", "low_power"]
    assert int(table[3101]["depth"]) > 40 and table[3101]["alt_count"] == "0"
