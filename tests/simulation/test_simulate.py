import json
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pysam
import pytest

from somacall.errors import InputError
from somacall.formats.alleles import normalize
from somacall.formats.intervals import read_bed
from somacall.formats.reference import Reference
from somacall.formats.vcf import numbers, read_vcf
from somacall.simulation import simulated_reads
from somacall.simulation.profile import load_profile
from somacall.simulation.run import simulate
from somacall.simulation.settings import Artifacts, Genome, Germline, Mutations, Sequencing, Simulation, Tumor
from somacall.simulation.spectra import load_spectrum
from somacall.simulation.variety import draw_profile

SMALL = Genome(length=30_000, contigs=2)


def rows(path, *info):
    return read_vcf(path, info=info, formats=["GT"]).records


def support(bam, variants):
    """For each variant, whether each read shows it, by read name."""
    found = []
    with pysam.AlignmentFile(bam) as file:
        for v in variants.itertuples():
            shown, gained = {}, len(v.alt) - len(v.ref)
            for column in file.pileup(
                v.chrom, v.pos, v.pos + 1, truncate=True, min_base_quality=0, ignore_overlaps=False
            ):
                for read in column.pileups:
                    if read.query_position is not None:
                        base = read.alignment.query_sequence[read.query_position]
                        shown[read.alignment.query_name] = read.indel == gained if gained else base == v.alt[0]
            found.append(shown)
    return found


def fractions(bam, variants):
    return np.array([np.mean(list(shown.values()) or [0]) for shown in support(bam, variants)])


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    settings = Simulation(
        Genome(length=60_000, contigs=2, sex="XY"),
        Germline(unlisted_per_mb=300),
        Mutations(per_mb=1500, indel_share=0.3, max_length=8),
        Tumor(purity=0.7, doubled=True),
        Sequencing(depth=80, normal_depth=30),
    )
    simulate(settings, folder)
    return folder


def test_reads_show_somatic_variants_at_their_expected_fractions(pair):
    truth = rows(pair / "truth.vcf.gz", "AF")
    expected, seen = numbers(truth["info_AF"]), fractions(pair / "tumor.bam", truth)
    snv = (truth["ref"].str.len() == truth["alt"].str.len()).to_numpy()
    assert seen[snv].sum() == pytest.approx(expected[snv].sum(), rel=0.07)
    assert 0.7 < seen[~snv].sum() / expected[~snv].sum() < 1.05  # reads that end near an indel lose it
    assert np.corrcoef(expected, seen)[0, 1] > 0.85
    assert fractions(pair / "normal.bam", truth).mean() < 0.01


@pytest.mark.parametrize(("platform", "assay"), [("illumina", "wgs"), ("illumina", "amplicon"), ("ont", "wgs")])
def test_threads_change_nothing(tmp_path, monkeypatch, platform, assay):
    monkeypatch.setattr(simulated_reads, "_WINDOW_BASES", 0)
    monkeypatch.setattr(simulated_reads, "_PART_BASES", 20_000)
    for threads in (1, 2):
        simulate(
            Simulation(SMALL, library=Sequencing(platform, assay=assay, depth=10)), tmp_path / str(threads), threads
        )
    assert pysam.AlignmentFile(tmp_path / "2" / "tumor.bam").mapped > 10
    assert (tmp_path / "1" / "tumor.bam").read_bytes() == (tmp_path / "2" / "tumor.bam").read_bytes()


def test_germline_truth_and_resource_agree(pair):
    germline, resource = rows(pair / "germline.vcf.gz", "UNLISTED"), rows(pair / "resource.vcf.gz", "AF")
    listed = germline.merge(resource, "left", ["chrom", "pos", "ref", "alt"])["info_AF"].notna()
    assert (listed == germline["info_UNLISTED"].isna()).all() and not listed.all()
    assert len(resource) > 2 * listed.sum()
    assert set(germline["format_GT"][germline["chrom"] == "chrX"]) == {"1"}
    snvs = germline[(germline["ref"] + germline["alt"]).str.len() == 2]
    means = pd.Series(fractions(pair / "normal.bam", snvs)).groupby(snvs["format_GT"].to_numpy()).mean()
    assert means.to_dict() == pytest.approx({"0|1": 0.5, "1|0": 0.5, "1|1": 1, "1": 1}, abs=0.08)


@pytest.mark.parametrize("name", ["truth", "germline", "resource"])
def test_variants_are_left_aligned_and_match_the_reference(pair, name):
    variants, reference = rows(pair / f"{name}.vcf.gz"), Reference(pair / "reference.fa")
    assert normalize(variants, reference)[["pos", "ref", "alt"]].equals(variants[["pos", "ref", "alt"]])
    assert all(reference.fetch(v.chrom, v.pos, v.pos + len(v.ref)).decode() == v.ref for v in variants.itertuples())


def test_depth_follows_copy_number(pair):
    segments, truth = pd.read_csv(pair / "segments.tsv", sep="\t"), json.loads((pair / "truth.json").read_text())
    cells = 0.7 * (segments["major"] + segments["minor"]) + 0.3 * (segments["normal_1"] + segments["normal_2"])
    with pysam.AlignmentFile(pair / "tumor.bam") as file:
        depth = [
            101 * file.count(s.chrom, s.start, s.end, read_callback="all") / s.bases for s in segments.itertuples()
        ]
    assert depth == pytest.approx(80 * cells / np.average(cells, weights=segments["bases"]), rel=0.2)
    assert truth["purity"] == 0.7 and 2.5 < truth["ploidy"] < 4.5


@pytest.mark.parametrize("platform", ["illumina", "hifi", "ont"])
@pytest.mark.parametrize("seed", range(3))
def test_records_are_valid_for_any_drawn_profile(tmp_path, platform, seed):
    profile = replace(draw_profile(platform, seed), paralogs_per_mb=100)
    library = Sequencing(profile=profile, assay=("wgs", "exome", "amplicon")[seed], depth=12, contamination=0.1)
    mutations = Mutations(per_mb=3000, indel_share=0.5, duplication_share=0.2, max_length=200)
    artifacts = Artifacts(0.01, 0.01, 0.2, inflated_qualities=5)
    simulate(Simulation(SMALL, mutations=mutations, library=library, artifacts=artifacts, seed=seed), tmp_path)
    reference, mates, wrong = Reference(tmp_path / "reference.fa"), {}, []
    with pysam.AlignmentFile(tmp_path / "tumor.bam") as file:
        for read in file.fetch():
            assert read.infer_query_length() == read.query_length == len(read.query_qualities)
            assert read.reference_end <= reference.lengths[read.reference_name]
            aligned = [operation for operation, _ in read.cigartuples if operation != pysam.CSOFT_CLIP]
            assert {aligned[0], aligned[-1]}.isdisjoint({pysam.CINS, pysam.CDEL})
            bases, own = reference.fetch(read.reference_name, 0, read.reference_end).decode(), read.query_sequence
            wrong += [own[i] != bases[pos] for i, pos in read.get_aligned_pairs(matches_only=True)[::7]]
            if mate := mates.pop(read.query_name, None):
                assert read.next_reference_start == mate.reference_start
                assert (read.template_length, read.is_read1) == (-mate.template_length, mate.is_read2)
            elif read.is_paired:
                mates[read.query_name] = read
    assert not mates and 0 < np.mean(wrong) < 0.05


def test_long_reads_keep_variants_on_their_haplotype(tmp_path):
    simulate(
        Simulation(Genome(length=20_000, contigs=1), mutations=Mutations(500, 0), library=Sequencing("hifi")), tmp_path
    )
    germline, truth = rows(tmp_path / "germline.vcf.gz"), rows(tmp_path / "truth.vcf.gz", "HAPLOTYPE")
    germline = germline[
        germline["format_GT"].isin(["0|1", "1|0"]) & ((germline["ref"] + germline["alt"]).str.len() == 2)
    ]
    votes = Counter()
    for genotype, shown in zip(germline["format_GT"], support(tmp_path / "tumor.bam", germline), strict=True):
        votes.update({name: 1 if alt == (genotype == "1|0") else -1 for name, alt in shown.items()})
    agree = [
        (votes[name] > 0) == (haplotype == "1")
        for haplotype, shown in zip(truth["info_HAPLOTYPE"], support(tmp_path / "tumor.bam", truth), strict=True)
        for name, alt in shown.items()
        if alt and votes[name]
    ]
    assert len(agree) > 30 and np.mean(agree) > 0.97


def test_a_seed_fixes_the_output_and_artifacts_leave_the_truth_alone(tmp_path):
    settings = Simulation(SMALL, mutations=Mutations(per_mb=500), library=Sequencing(depth=5))
    runs = {
        "a": settings,
        "b": settings,
        "c": replace(settings, artifacts=Artifacts(0.1)),
        "d": replace(settings, seed=2),
    }
    for name, run in runs.items():
        simulate(run, tmp_path / name)
    for file, same in (("tumor.bam", "ab"), ("truth.vcf.gz", "abc")):
        contents = {name: (tmp_path / name / file).read_bytes() for name in runs}
        assert "".join(name for name in runs if contents[name] == contents["a"]) == same


@pytest.mark.parametrize(
    ("artifacts", "changes"),
    [
        (Artifacts(oxidation=0.03), {("G", "T", "F1R2"), ("C", "A", "F2R1")}),
        (Artifacts(formalin=0.03), {("C", "T", "F1R2"), ("G", "A", "F2R1")}),
    ],
)
def test_damage_keeps_to_one_pair_orientation(tmp_path, artifacts, changes):
    simulate(Simulation(SMALL, Germline(None, None, 0, 0), library=Sequencing(depth=4), artifacts=artifacts), tmp_path)
    reference, counts = pysam.FastaFile(tmp_path / "reference.fa"), Counter()
    for read in pysam.AlignmentFile(tmp_path / "tumor.bam"):
        bases, own = reference[read.reference_name], read.query_sequence
        orientation = "F1R2" if read.is_read1 != read.is_reverse else "F2R1"
        counts.update((bases[p], own[i], orientation) for i, p in read.get_aligned_pairs(True) if bases[p] != own[i])
    ranked = counts.most_common(3)
    assert {change for change, _ in ranked[:2]} == changes and ranked[1][1] > 4 * ranked[2][1]


def test_a_motif_is_miscalled_on_its_own_strand(tmp_path):
    settings = Simulation(SMALL, library=Sequencing("hifi", depth=30), artifacts=Artifacts(motif_error=0.4))
    simulate(settings, tmp_path)
    bases, wrong = pysam.FastaFile(tmp_path / "reference.fa")["chr1"], {False: [], True: []}
    middles = [pos for pos in range(len(bases)) if bases[pos - 2 : pos + 3] == "GACTC"]
    for read in pysam.AlignmentFile(tmp_path / "tumor.bam").fetch("chr1"):
        index = {pos: i for i, pos in read.get_aligned_pairs(True)}
        wrong[read.is_reverse] += [read.query_sequence[index[pos]] == "T" for pos in middles if pos in index]
    assert 0.2 < np.mean(wrong[False]) < 0.6 and np.mean(wrong[True]) < 0.03


def test_deep_amplicons_share_their_ends(tmp_path):
    library = Sequencing(assay="amplicon", depth=5000, targets=2)
    simulate(Simulation(SMALL, tumor=Tumor(copy_number=False), library=library), tmp_path)
    reads = [read for read in pysam.AlignmentFile(tmp_path / "tumor.bam") if not read.is_reverse]
    starts = Counter(read.reference_start for read in reads).most_common(4)
    assert starts[0][1] > 2000 and sum(count for _, count in starts) > 0.95 * len(reads)
    assert np.mean([read.is_duplicate for read in reads]) > 0.99
    assert read_bed(tmp_path / "regions.bed").size < 600


def test_a_region_of_a_fasta_with_the_persons_own_variants(tmp_path):
    bases = "".join(np.random.default_rng(0).choice(list("ACGT"), 9000))
    bases = bases[:5000] + "N" * 300 + bases[5300:]
    (tmp_path / "a.fa").write_text(f">chr7\n{bases}\n")
    alts = {pos: [base for base in "ACGT" if base != bases[pos]] for pos in (3000, 3500, 4000, 4500)}
    lines = [
        f"7\t{pos + 1}\t.\t{bases[pos]}\t{alt[0]},{alt[1]}\t.\tPASS\t.\tGT\t{genotype}\n"
        for (pos, alt), genotype in zip(alts.items(), ("1|0", "1/1", "1/2", "0/0"), strict=True)
    ]
    header = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tme\n"
    (tmp_path / "me.vcf").write_text(header + "".join(lines))
    genome, germline = Genome(tmp_path / "a.fa", "7:2501-6000"), Germline(tmp_path / "me.vcf", unlisted_per_mb=0)
    assert (
        simulate(Simulation(genome, germline, tumor=Tumor(0), library=Sequencing(depth=200)), tmp_path)["bases"] == 3200
    )
    written = rows(tmp_path / "germline.vcf.gz")
    assert list(written["format_GT"][:2]) == ["1|0", "1|1"] and set(written["format_GT"][2:]) == {"0|1", "1|0"}
    assert fractions(tmp_path / "tumor.bam", written) == pytest.approx([0.5, 1, 0.5, 0.5], abs=0.13)
    assert pysam.AlignmentFile(tmp_path / "tumor.bam").count("chr7", 5000, 5300) == 0


@pytest.mark.parametrize(("aligner", "platform"), [("bwa", "illumina"), ("minimap2", "illumina"), ("minimap2", "ont")])
def test_an_aligner_puts_the_same_reads_in_the_same_places(pair, tmp_path, aligner, platform):
    if not shutil.which(aligner):
        pytest.skip(f"{aligner} is not installed")
    settings = Simulation(Genome(pair / "reference.fa", "chr2:5001-11000"), library=Sequencing(platform, depth=10))
    places = []
    for run in (settings, replace(settings, aligner=aligner)):
        simulate(run, tmp_path)
        reads = [read for read in pysam.AlignmentFile(tmp_path / "tumor.bam") if not read.is_supplementary]
        places.append({(r.query_name, r.is_read1, r.is_duplicate, r.get_tag("RG")): r.reference_start for r in reads})
    assert places[0].keys() == places[1].keys()
    assert np.mean([abs(start - places[1][key]) < 20 for key, start in places[0].items()]) > 0.9


def test_spectra(tmp_path):
    simulate(
        Simulation(SMALL, mutations=Mutations(5000, 0, 0, 0, spectrum="uv"), library=Sequencing(depth=1)), tmp_path
    )
    truth = rows(tmp_path / "truth.vcf.gz")
    assert (truth["ref"] + truth["alt"]).isin(["CT", "GA"]).mean() > 0.9
    channels = [f"{a}[{c}]{b}" for a in "ACGT" for b in "ACGT" for c in ("C>A", "C>G", "C>T", "T>A", "T>C", "T>G")]
    table, rng = tmp_path / "spectrum.csv", np.random.default_rng(0)
    table.write_text("Type,one,two\n" + "".join(f"{c},1,{int(c == 'G[T>C]A')}\n" for c in channels))
    assert np.argwhere(load_spectrum(str(table), "two", rng)).tolist() == [[2, 3, 0, 1]]
    table.write_text("Type,one\nA[C>A]A,1\n")
    with pytest.raises(InputError, match="96 rows"):
        load_spectrum(str(table), None, rng)


def test_the_pcawg_table_is_a_spectrum(data):
    weights = load_spectrum(str(data / "cancer/pcawg_spectra.csv.gz"), "Biliary-AdenoCA::SP117655", None)
    assert weights[0, 1, 0, 0] == 269


def test_a_profile_survives_saving_and_a_bad_one_is_refused(tmp_path):
    path, profile = tmp_path / "profile.json", load_profile("hifi")
    profile.save(path)
    assert all(np.array_equal(value, vars(load_profile(path))[name]) for name, value in vars(profile).items())
    content = json.loads(path.read_text())
    for change, message in (({"format": 2}, "newer"), ({"errors": [1]}, "not an error profile")):
        path.write_text(json.dumps(content | change))
        with pytest.raises(InputError, match=message):
            load_profile(path)


def test_the_command_fits_the_errors_that_it_simulated(somacall, tmp_path):
    first = load_profile("ont")
    simulate(Simulation(Genome(length=25_000, contigs=1), library=Sequencing("ont", depth=40)), tmp_path)
    options = ["--fasta", tmp_path / "reference.fa", "--errors-from", tmp_path / "tumor.bam", "--depth", 2]
    somacall("simulate", *options, "--outdir", tmp_path / "again")
    again = load_profile(tmp_path / "again/profile.json")
    assert again.platform == "ont"
    assert again.errors[0, 5:20].sum() == pytest.approx(first.errors[0, 5:20].sum(), rel=0.3)
    assert again.stutter[0, 0, :3].sum() == pytest.approx(first.stutter[0, 0, :3].sum(), rel=0.4)


def test_mistakes_end_in_one_line_and_no_files(tmp_path):
    with pytest.raises(InputError, match="no such spectrum"):
        simulate(Simulation(SMALL, mutations=Mutations(spectrum="sunlight")), tmp_path)
    with pytest.raises(InputError, match="short reads"):
        simulate(Simulation(SMALL, library=Sequencing("ont"), aligner="bwa"), tmp_path)
    assert not list(tmp_path.iterdir())
