"""A true change is one record, however it was aligned, and only what belongs together is joined."""

import subprocess

import numpy as np
import pandas as pd
import pytest

from somacall.scan.counting import count_alleles
from tests.builders import Genome, mates, measured, random_bases
from tests.calling.conftest import Result, run
from tests.evidence.test_long_indels import clipped_reads

RUN_ACROSS = ["-w", "3", "-B", "1", "-O", "1", "-E", "2", "-L", "60", "-T", "15"]


def one_allele(genome, *changes):
    start, end = changes[0][0], changes[-1][0] + len(changes[-1][1])
    bases = genome.bases[start:end]
    for pos, ref, alt in reversed(changes):
        bases = bases[: pos - start] + alt + bases[pos - start + len(ref) :]
    return genome.left_aligned((start, genome.bases[start:end], bases))


def reads(genome, *clones, depth=80):
    """Each clone is (changes, share of the reads); the rest have the reference."""
    clones = [*clones, ([], 1 - sum(share for _, share in clones))]
    tilings = (
        genome.tiling(2750, 3400, round(depth * share), [(changes, 1)], seed=seed)
        for seed, (changes, share) in enumerate(clones)
    )
    return [read for tiling in tilings for read in tiling]


def aligned(genome, allele, command, length, errors=0.002):
    """Reads at 80x, 30% of them with the allele, as a real aligner places them."""
    rng, (pos, ref, alt) = np.random.default_rng(1), allele
    fastq, quality = genome.folder / "reads.fq", chr(33 + round(-10 * np.log10(errors / 2)))
    with fastq.open("w") as file:
        for share, bases in ((0.3, genome.bases[:pos] + alt + genome.bases[pos + len(ref) :]), (0.7, genome.bases)):
            for start in rng.integers(len(bases) - length, size=int(80 * share * (len(bases) - length) / length)):
                read = "".join(
                    rng.choice(["", base * 2, "A", "C"] if length > 1000 else ["A", "C"]) if wrong else base
                    for base, wrong in zip(bases[start : start + length], rng.random(length) < errors, strict=True)
                )
                read = read if start % 2 else read[::-1].translate(str.maketrans("ACGT", "TGCA"))
                file.write(f"@r{share}.{start}.{rng.integers(1 << 30)}\n{read}\n+\n{quality * len(read)}\n")
    if command[0] == "bwa":
        subprocess.run(["bwa", "index", genome.fasta], check=True, capture_output=True)
    sam = subprocess.run([*command, genome.fasta, fastq], check=True, capture_output=True).stdout
    bam = genome.folder / "aligned.bam"
    subprocess.run(["samtools", "sort", "--write-index", "-o", bam], input=sam, check=True)
    return bam


ALLELES = {
    "delins": lambda g: (3000, g.bases[3000:3019], "T"),
    "two frameshifts and an SNV": lambda g: one_allele(g, g.deletion(3000, 13), g.snv(3022), g.deletion(3027, 2)),
    "deletion of 52": lambda g: g.deletion(3000, 52),
    "deletion of 500": lambda g: g.deletion(2800, 500),
    "duplication of 57": lambda g: g.insertion(3056, g.bases[3000:3057]),
    "duplication of 500 with 50 new bases": lambda g: g.insertion(3299, random_bases(50, 4) + g.bases[2800:3300]),
    "insertion of 170": lambda g: g.insertion(3000, random_bases(170, 5)),
}
ALIGNERS = {
    "bwa": ("illumina", ["bwa", "mem"], 150, 0.002),
    "bwa running across": ("illumina", ["bwa", "mem", *RUN_ACROSS], 150, 0.002),
    "hifi": ("hifi", ["minimap2", "-ax", "map-hifi"], 3000, 0.002),
    "ont": ("ont", ["minimap2", "-ax", "map-ont"], 3000, 0.02),
}


@pytest.mark.parametrize("aligner", ALIGNERS)
@pytest.mark.parametrize("name", ALLELES)
def test_a_complex_or_long_allele_is_one_record(genome, call, name, aligner):
    allele, (platform, *how) = genome.left_aligned(ALLELES[name](genome)), ALIGNERS[aligner]
    result = call(genome, aligned(genome, allele, *how), "--platform", platform)
    assert [passed for passed in result.passed if allele[0] - 30 < passed[0] < 3330] == [allele]
    depth, _, alt = result.counts(allele)
    assert 0.15 < alt / depth < 0.5


@pytest.mark.parametrize(("distance", "joined"), [(1, True), (2, True), (3, False)])
def test_snvs_are_one_record_with_at_most_one_base_between_and_else_phased(genome, call, distance, joined):
    snvs = [genome.snv(3000), genome.snv(3000 + distance)]
    result = call(genome, reads(genome, (snvs, 0.3)))
    assert list(result.records) == result.passed == ([one_allele(genome, *snvs)] if joined else snvs)
    assert [record.samples[0].get("PS") for record in result.records.values()] == ([None] if joined else [3001, 3001])


@pytest.mark.parametrize(("distance", "joined"), [(15, True), (22, False)])
def test_a_change_within_15_bases_joins_an_indel(genome, call, distance, joined):
    changes = [genome.left_aligned(genome.deletion(3000, 4)), genome.snv(3005 + distance)]
    assert call(genome, reads(genome, (changes, 0.3))).passed == ([one_allele(genome, *changes)] if joined else changes)


def test_changes_on_different_molecules_stay_apart_and_unphased(genome, call):
    deletions = [genome.left_aligned(genome.deletion(3000, size)) for size in (15, 18)]
    result = call(genome, reads(genome, *(([change], 0.25) for change in (*deletions, genome.snv(3025)))))
    assert set(result.passed) == {*deletions, genome.snv(3025)}
    assert not any("PS" in record.format for record in result.records.values())


@pytest.mark.parametrize("share", [0.5, 0.2])
def test_a_germline_neighbour_in_the_normal_is_background(genome, call, share):
    germline, somatic = genome.snv(2995), genome.left_aligned(genome.deletion(3000, 6))
    normal = genome.bam(reads(genome, ([germline], 0.5), depth=40), "normal.bam")
    result = call(genome, reads(genome, ([germline, somatic], share), ([germline], 0.5 - share)), "--normal", normal)
    assert result.passed == [somatic] and result.filters(germline) == {"Germline"}


def test_an_error_beside_a_germline_allele_makes_no_new_allele(genome, call):
    germline, error = genome.snv(3000), genome.snv(3001)
    misread = [genome.read(2950 + n, 100, [germline, error]) for n in range(4)]
    result = call(genome, reads(genome, ([germline], 0.5), depth=400) + misread, "--assay", "panel")
    assert set(result.records) == {germline, error}


@pytest.mark.parametrize("option", ["--germline-resource", "--pon"])
def test_an_inherited_allele_is_listed_by_its_parts(genome, call, option):
    parts = [genome.left_aligned(genome.deletion(3000, 3)), genome.snv(3010)]
    result = call(genome, reads(genome, (parts, 0.5)), option, genome.vcf(parts))
    assert result.filters(one_allele(genome, *parts)) == {"NonSomatic"} and not result.passed


def test_an_inherited_allele_is_listed_under_another_spelling(tmp_path, call):
    genome = Genome(tmp_path, random_bases(3000) + "GTAAACACACACACACATG" + random_bases(3000, 1))
    listed, as_aligned = (
        [(3000, "G", "C"), (3001, "TA", "T"), (3003, "AAC", "A")],
        [(3000, "G", "C"), (3002, "AAAC", "A")],
    )
    result = call(genome, reads(genome, (as_aligned, 0.5)), "--germline-resource", genome.vcf(listed))
    assert result.records and not result.passed


def test_a_mapping_quality_that_the_allele_lowered_is_no_evidence_against_it(genome, call):
    duplication = genome.insertion(3056, genome.bases[3000:3057])
    clipped = [read | {"mapq": 15} for read in clipped_reads(genome, duplication, 24) if "S" in read["cigar"]]
    others = genome.tiling(2900, 3200, 50, length=150)
    assert call(genome, clipped + others).passed == [genome.left_aligned(duplication)]
    result = call(genome, clipped + [read | {"mapq": 15} for read in others])
    assert "LowAltMQ" in result.filters(genome.left_aligned(duplication))


@pytest.mark.parametrize("outer", [True, False])
def test_an_allele_only_in_clips_at_fragment_ends_fails(genome, call, outer):
    deletion, pairs = genome.deletion(3000, 80), []
    for n in range(12):
        bases = genome.bases[2900 + n : 3001] + genome.bases[3081 : 3120 + n]
        read = {"start": 2900 + n, "cigar": f"{101 - n}M{39 + n}S", "bases": bases}
        pairs += mates(genome.read(2600 + n), read, f"p{n}") if outer else mates(read, genome.read(3300 + n), f"p{n}")
    result = call(genome, pairs + genome.tiling(2900, 3200, 50, length=150))
    assert ("FragmentEnd" in result.filters(genome.left_aligned(deletion))) == outer


def test_a_deletion_that_begins_before_a_target_is_called_on_it(genome, call):
    deletion = genome.left_aligned(genome.deletion(2900, 150))
    bam = genome.bam(clipped_reads(genome, deletion, 24) + genome.tiling(2700, 3400, 50, length=150))
    assert call(genome, bam, "--region", "chr1:3001-3300").passed == [deletion]


def test_a_breakpoint_of_something_longer_is_a_finding_unless_the_normal_has_it(genome, call):
    broken = clipped_reads(genome, genome.deletion(3000, 1500), 30) + genome.tiling(2700, 3400, 50, length=150)
    findings = call(genome, broken, "--region", "chr1:2801-3300").summary["qc"]["findings"]
    assert any("too long to call, at chr1:30" in finding["reason"] for finding in findings)
    paired = call(genome, broken, "--region", "chr1:2801-3300", "--normal", genome.bam(broken[::2], "normal.bam"))
    assert paired.summary["beyond_limit"]["breakpoints"][0]["inherited"]
    assert not any("too long" in finding["reason"] for finding in paired.summary["qc"]["findings"])


@pytest.mark.parametrize("mapq", [60, 40])
def test_a_cluster_passes_unless_its_reads_look_misplaced(genome, call, mapq):
    snvs = [genome.snv(pos) for pos in range(3000, 3150, 17)]
    carriers = genome.tiling(2750, 3400, 30, [(snvs, 1)], mapq=mapq)
    result = call(genome, carriers + genome.tiling(2750, 3400, 60, seed=1), "--min-qual", 3 * (mapq == 60))
    assert result.passed == (snvs if mapq == 60 else [])
    if mapq < 60:
        assert result.records[snvs[0]].info["REASONS"] == ("VariantCluster:low_mapping_quality",)


def test_sites_to_genotype_are_written_once_as_given_and_a_piece_does_not_pass(genome, call):
    first, second = genome.snv(3000), genome.snv(3001)
    doublet = one_allele(genome, first, second)
    padded = (3099, genome.bases[3099:3102], genome.bases[3099] + genome.snv(3100)[2] + genome.bases[3101])
    sites = genome.vcf([first, doublet, padded])
    result = call(
        genome, reads(genome, ([first, second], 0.3)), "--genotype", sites, "--hotspots", genome.vcf([first], "h.vcf")
    )
    assert len(result.lines) == 3 and result.passed == [doublet] and result.filters(padded) == {"RefCall"}
    assert result.filters(first) == {"PartOfAllele"} and result.counts(first) == result.counts(doublet)
    assert result.records[first].info["PART_OF"] == "chr1:3001:{}>{}".format(*doublet[1:])
    assert "HOTSPOT" not in result.records[first].info


def test_a_piece_has_its_true_counts_when_nothing_else_is_sought(genome, call):
    first, second = genome.snv(3000), genome.snv(3001)
    bam = genome.bam(reads(genome, ([first, second], 0.3)))
    depth, _, alt = call(genome, bam).counts(one_allele(genome, first, second))
    result = call(genome, bam, "--genotype", genome.vcf([second]), "--genotype-only")
    assert list(result.records) == [second] and result.filters(second) == {"PartOfAllele"}
    assert result.counts(second)[2] == alt and abs(result.counts(second)[0] - depth) <= 2
    sites = pd.DataFrame([("chr1", *first), ("chr1", *second)], columns=["chrom", "pos", "ref", "alt"])
    assert count_alleles(bam, genome.fasta, "wgs", 1, sites)["alt_count"].tolist() == [alt, alt]


@pytest.mark.parametrize("aligner", ["bwa", "ont"])
def test_whole_alleles_do_not_depend_on_windows(genome, aligner):
    platform, *how = ALIGNERS[aligner]
    bam = aligned(genome, ALLELES["duplication of 500 with 50 new bases"](genome), *how)
    whole = measured(bam, genome.fasta, platform=platform)
    assert whole["length"].max() == 550
    pd.testing.assert_frame_equal(measured(bam, genome.fasta, platform=platform, window_bytes=1, task_bases=1), whole)


@pytest.mark.real
@pytest.mark.parametrize("library", ["osteosarc-a", "osteosarc-b"])
def test_a_patients_complex_allele_is_one_record(data, tmp_path, library):
    folder = data / "libraries" / library
    inputs = ["--tumor", next(folder.glob("*.bam")), "--fasta", data / "reference/GRCh38.sparse.fa.gz", "--sample", "s"]
    run("call", *inputs, "--intervals", folder / "regions.bed", "--no-germline-resource", "--outdir", tmp_path)
    assert Result(tmp_path).passed == [(209694768, "CTGGGCTACTGTGTGTTCAATAAGTACACAGT", "AGGG")]
