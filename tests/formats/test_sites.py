import gzip
import os
import pickle
import shutil

import numpy as np
import pandas as pd
import pysam
import pytest

from somacall.errors import InputError
from somacall.formats import sitetext
from somacall.formats.alleles import allele_keys, normalize, split_multibase
from somacall.formats.intervals import Intervals, inside, merge_spans
from somacall.formats.population import in_population
from somacall.formats.reference import Reference
from somacall.formats.sites import SiteList
from somacall.formats.text import line_bytes
from somacall.formats.vcf import numbers, read_vcf
from somacall.formats.vcf_output import column_line, write_vcf

HEAD = ["##fileformat=VCFv4.2", column_line([])]
CONTIGS = {"1": 400_000, "HLA:01": 50_000, "2": 3_000_000}


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    rng = np.random.default_rng(1)
    bases = {name: rng.choice(np.frombuffer(b"AACGT", "S1"), size).tobytes().decode() for name, size in CONTIGS.items()}
    bases["1"] = "GATTTTCAGC" + bases["1"][10:]
    (path := tmp_path_factory.mktemp("genome") / "a.fa").write_text("".join(f">{n}\n{b}\n" for n, b in bases.items()))
    return Reference(path), bases


@pytest.fixture(scope="module")
def big(genome, tmp_path_factory):
    """Records of every shape, too many to be read whole, and their sites by a plain route."""
    reference, bases = genome
    rng, lines = np.random.default_rng(2), []
    for contig, size in CONTIGS.items():
        places, shapes = np.sort(rng.integers(size - 40_000, size=15_000)), rng.random((15_000, 3))
        for pos, (shape, a, b) in zip(places.tolist(), shapes.tolist(), strict=True):
            ref = bases[contig][pos : pos + (30_000 if shape < 0.0005 else 3 if shape < 0.2 else 1)]
            alts = [ref[0], "CGT"] if len(ref) > 1 else ["ACGT"[int(a * 4)], ref + "A"]
            name = contig if ":" in contig else f"chr{contig}"
            lines.append(f"{name}\t{pos + 1}\t.\t{ref}\t{','.join(alts)}\t{b:.9f}\t.\tAF={a:.4g},{b / 99:.3e}")
    write_vcf(path := tmp_path_factory.mktemp("big") / "a.vcf.gz", HEAD, [line_bytes(lines)])
    rows = read_vcf(path, ["AF"]).records
    rows = normalize(rows.assign(frequency=numbers(rows["info_AF"], rows["allele"] - 1)), reference)
    rows = pd.concat([rows, split_multibase(rows)])
    rows = rows.assign(key=allele_keys(rows["ref"], rows["alt"]), chrom=rows["chrom"].str.removeprefix("chr"))
    return path, lines, rows.groupby(["chrom", "pos", "key"], as_index=False)["frequency"].max()


def listing(tmp_path, reference, *records, head=()):
    lines = ["{}\t{}\t.\t{}\t{}\t.\t.\t{}".format(*record.split()) for record in records]
    (path := tmp_path / "a.vcf").write_text("\n".join([HEAD[0], *head, HEAD[1], *lines]))
    return SiteList(path, reference)


def variants(*rows):
    return pd.DataFrame([("1", *row) for row in rows], columns=["chrom", "pos", "ref", "alt"])


def assert_fetches(sites, expected, rounds=8):
    rng = np.random.default_rng(3)
    for contig, size in CONTIGS.items():
        own = expected[expected["chrom"] == contig]
        for turn in range(rounds):
            start = rng.integers(size, size=rng.choice([1, 5, 300]))
            spans = np.column_stack([start, start + rng.choice([1, 100, 9000])]) if turn else [[0, size]]
            found, wanted = sites.fetch(contig, spans), own[inside(merge_spans(spans), own["pos"])]
            order = np.lexsort([found.key, found.pos])
            np.testing.assert_array_equal(found.pos, wanted["pos"])
            np.testing.assert_array_equal(found.key[order], wanted["key"])
            np.testing.assert_allclose(found.frequency[order], wanted["frequency"], rtol=1e-6)


@pytest.mark.parametrize("form", ["tbi", "csi", "bgzip", "shuffled gzip"])
def test_every_form_of_a_file_gives_the_same_sites(genome, big, tmp_path, form):
    source, lines, expected = big
    shutil.copy(source, path := tmp_path / "a b.vcf.gz")
    if form == "shuffled gzip":
        shuffled = [lines[i] for i in np.random.default_rng(4).permutation(len(lines))]
        path.write_bytes(gzip.compress("\r\n".join(HEAD + shuffled).encode(), 1))
    elif form != "bgzip":
        pysam.tabix_index(str(path), preset="vcf", csi=form == "csi")
        os.utime(f"{path}.{form}", (0, 0))  # older than its file, as after a download
    before = set(tmp_path.iterdir())
    sites = SiteList(path, genome[0])
    assert bool(sites._indexed) == (form in ("tbi", "csi")) and set(tmp_path.iterdir()) == before
    assert_fetches(sites, expected)
    assert_fetches(pickle.loads(pickle.dumps(sites)), expected, 2)


def test_comments_long_lines_and_no_last_newline_hide_no_site(genome, big, tmp_path):
    _, lines, expected = big
    padded = [f"{line};X={'x' * 150_000}" if number % 4001 == 7 else line for number, line in enumerate(lines)]
    noted = [f"{line}\n#a note" if number % 3 == 1 else line for number, line in enumerate(padded)]
    write_vcf(path := tmp_path / "a.vcf.gz", HEAD, ["\n".join(noted).encode()])
    sites = SiteList(path, genome[0])
    assert sites._indexed
    assert_fetches(sites, expected)


@pytest.mark.parametrize("earlier", [slice(0, -200), slice(1, None), slice(0, 30_000), slice(0, None, 2), None])
def test_an_index_of_another_file_is_set_aside(genome, big, tmp_path, caplog, earlier):
    source, lines, expected = big
    path = tmp_path / "a.vcf.gz"
    if earlier:
        write_vcf(path, HEAD, [line_bytes(lines[earlier])])
    else:
        (tmp_path / "a.vcf.gz.tbi").write_bytes(b"not an index")
    shutil.copy(source, path)
    assert_fetches(SiteList(path, genome[0]), expected, 2)
    assert "does not fit" in caplog.text


def test_regions_limit_indexed_and_plain_files_alike(genome, big, tmp_path):
    shutil.copy(big[0], plain := tmp_path / "a.vcf.gz")
    lists = [SiteList(path, genome[0], Intervals.of("chr1", 50_000, 60_000)) for path in (big[0], plain)]
    one, other = (sites.fetch("1", [[0, 400_000]]) for sites in lists)
    np.testing.assert_equal(one, other)
    assert 49_000 <= one.pos[0] < 50_000 and 60_000 <= one.pos[-1] < 61_000
    assert not any(len(sites.fetch("2", [[0, 400_000]]).pos) for sites in lists)


@pytest.mark.parametrize(
    ("info", "frequencies"),
    [
        ("AF_afr=0.9,0.9;MAX_AF=0.8,0.8;AC=1,1;AN=4;AF=1.5E-3,0", [0.0015, 0]),
        ("AN=200;AC=1,50", [0.005, 0.25]),
        ("AC=0,0;AN=0;AF=.,.", [0, 0]),
        ("AC=3,4", [np.nan, np.nan]),
        ("AF=0.25", [0.25, np.nan]),
        ("CAF=[0.7,0.2,0.1];COMMON=1", [0.2, 0.1]),
        ("CAF=0.7,0.3,.;TOPMED=0.9,.,0.0002", [0.3, 0.0002]),
        ("FREQ=KOREAN:0.5,0.5,.|GnomAD:0.99,0.01,.|SGDP_PRJ:0,1,0|dbGaP_PopFreq:1,0.2,0", [0.01, 0]),
        ("FREQ=TOMMO:0.9999,0.0001,.|KOREAN:0.9997,0.0003,.;COMMON", [0.0003, np.nan]),
        ("FREQ=KOREAN:0.5,0.1,0.4|GnomAD:0.99,0.01,.", [0.01, 0.4]),
        ("AC_joint=0,0;AN_joint=0", [0, 0]),
        ("AC_joint=1,5;AN_joint=1000", [0.001, 0.005]),
        ("AC=0,0;AN=0;AF_joint=0.2,0.1", [0.2, 0.1]),
        ("AN=56434;AC_hom=5,0;AF_het=0.2,0.1;pop_AF_hom=0.9|0.9;AF_hom=8.9e-05,0.3", [8.9e-05, 0.3]),
        (".", [np.nan, np.nan]),
    ],
)
def test_where_frequencies_come_from(genome, tmp_path, info, frequencies):
    found = listing(tmp_path, genome[0], f"1 2 a c,g {info}")
    np.testing.assert_allclose(found.lookup(variants((1, "A", "C"), (1, "A", "G")))["frequency"], frequencies, 1e-6)


def test_the_population_rule(genome, tmp_path):
    infos = ["AF=0.001", "AF=0.00099", "SSR=2;SAO=1", "SAO=2;AF=0.3", "SAO=3", "SAO=3;AF=0.3"]
    bases = genome[1]["1"]
    sites = listing(tmp_path, genome[0], *(f"1 {i + 1} {bases[i]} C {info}" for i, info in enumerate(infos)))
    found = sites.fetch("1", [[0, 6]])
    assert found.population.tolist() == [True, False, True, False, False, True]
    assert found.alt_base.tobytes() == b"CCCCCC"
    assert in_population([0.001, np.nan, 0], [False] * 3).tolist() == [True, True, False]


def test_clinvars_somatic_origin_is_no_population_allele_unless_it_is_common(genome, tmp_path):
    infos = ["ORIGIN=1", "ORIGIN=2", "ORIGIN=3", "ORIGIN=32", "ORIGIN=1073741826", "AF_EXAC=0.3;ORIGIN=2"]
    bases = genome[1]["1"]
    sites = listing(tmp_path, genome[0], *(f"1 {i + 1} {bases[i]} C {info}" for i, info in enumerate(infos)))
    assert sites.fetch("1", [[0, 6]]).population.tolist() == [True, False, False, True, False, True]


def test_lookup_by_allele_and_by_position(genome, tmp_path):
    records = ["1 5 TT T,*,<DEL> AF=0.2,0.9,0.9", "1 7 CA TG AF=0.3", "1 8 A C AF=0.00001", "NC_000001.11 10 C . ."]
    sites = listing(tmp_path, genome[0], *records)
    asked = variants(
        (3, "TT", "T"), (1, "A", "G"), (7, "A", "G"), (7, "A", "C"), (6, "CA", "TC"), (7, "AG", "GT"), (9, "C", "T")
    )
    by_allele, by_position = (sites.lookup(asked.set_axis(list("abcdefg")), by) for by in ("allele", "position"))
    assert "".join(by_allele.query("listed").index) == "acde"
    assert "".join(by_allele.query("population").index) == "ac"
    assert "".join(by_position.query("population").index) == "abcdeg"
    assert sites.lookup(asked[:0]).empty


def test_another_assembly_is_refused(genome, big, tmp_path):
    with pytest.raises(InputError, match="400001 bases here and 400000"):
        listing(tmp_path, genome[0], head=["##contig=<ID=chr1,length=400001>"])
    with pytest.raises(InputError, match="none of its contigs, such as scaffold7"):
        listing(tmp_path, genome[0], "scaffold7 5 A C .")
    shifted = [f"{c}\t{int(pos) + 7}\t{rest}" for c, pos, rest in (line.split("\t", 2) for line in big[1])]
    write_vcf(path := tmp_path / "b.vcf.gz", HEAD, [line_bytes(shifted)])
    for _ in ("indexed", "not"):
        with pytest.raises(InputError, match="REF alleles checked differ"):
            SiteList(path, genome[0], Intervals.of("2", 5000, 9000))
        (tmp_path / "b.vcf.gz.tbi").unlink(missing_ok=True)


def test_an_empty_list_and_a_slice_on_other_chromosomes_list_nothing(genome, tmp_path, caplog):
    for records in ([], ["7 5 A C ."]):
        sites = listing(tmp_path, genome[0], *records, head=["##contig=<ID=1,length=400000>"])
        assert not len(sites.fetch("1", [[0, 100]]).pos)
    assert "lists nothing" in caplog.text


def test_a_line_that_is_no_record_is_named(genome, tmp_path):
    with pytest.raises(InputError, match=r"not a VCF record: '1\\tx"):
        listing(tmp_path, genome[0], "1 x A C .")


def test_damaged_text_never_leads_the_kernels_outside_it():
    """With NUMBA_BOUNDSCHECK=1 a stray read raises, too."""
    rng = np.random.default_rng(5)
    clean = np.frombuffer(b"1\t25\t.\tAC\tA,G\t.\t.\tAC=1,2;AN=4;SAO=2;CAF=[.5,1e-3,2E\n" * 2, np.uint8)
    for _ in range(300):
        text = clean[: rng.integers(1, len(clean))].copy()
        text[rng.integers(len(text), size=3)] = rng.choice(list(b"\t\n,;=e\0\xff"), 3)
        text = np.append(text, np.uint8(10))
        records = sitetext.find_records(text)
        valid = records[records[:, sitetext.POS] != sitetext.MALFORMED]
        lines = [line.strip() for line in text.tobytes().split(b"\n")]
        assert len(valid) <= sum(line.count(b"\t") >= 6 for line in lines)
        bounds = sitetext.read_alleles(text, valid)[0]
        assert ((bounds >= 0) & (bounds < len(text))).all()


def test_real_resources_open_against_their_assembly_alone(data):
    grch37, grch38 = (Reference(data / f"reference/{name}.fa.gz") for name in ("GRCh37.20_21", "GRCh38.partial"))
    for path in (data / "population").iterdir():
        right, wrong = (grch38, grch37) if "GRCh38" in path.name else (grch37, grch38)
        SiteList(path, right)
        with pytest.raises(InputError, match="assembly"):
            SiteList(path, wrong)
    somalier = SiteList(data / "population/GRCh37.somalier.sites.vcf.gz", grch37)
    assert somalier.fetch("20", [[0, 63_000_000]]).population.sum() > 400
