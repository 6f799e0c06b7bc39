"""What samtools reads is read, whole and against the given FASTA; what would lose or mix reads is refused."""

import ctypes
import gzip
import struct
from contextlib import suppress

import numpy as np
import pysam
import pytest

from somacall.errors import InputError, SomacallError
from somacall.formats import htslib
from somacall.formats.contigs import extra_contigs
from somacall.formats.records import RECORD
from somacall.scan.plan import make_plan
from somacall.scan.settings import ScanSettings
from tests.builders import OTHER_BASE, Genome, each_batch, measured, random_bases

NAMES = ("chr20", "chr21", "chr22")
BASES = [random_bases(3000, seed) for seed in range(3)]


def fasta(path, names=NAMES, bases=BASES):
    path.write_text("".join(f">{name}\n{sequence}\n" for name, sequence in zip(names, bases, strict=True) if name))
    pysam.faidx(str(path))
    return path


def reads_file(path, contigs=(0, 1, 2), options=(), order=None, unmapped=0):
    """Fifty reads on each contig, all with an SNV at 1,000. The FASTA that it is written against stays."""
    rows = []
    for contig in contigs:
        bases = BASES[contig][:1000] + OTHER_BASE[BASES[contig][1000]] + BASES[contig][1001:]
        for start in range(920, 970):
            fields = (
                f"r{contig}.{start}",
                0,
                NAMES[contig],
                start + 1,
                60,
                "100M",
                "*",
                0,
                0,
                bases[start : start + 100],
            )
            rows.append("\t".join(map(str, fields)) + "\t" + "I" * 100)
    rows = [rows[n] for n in order or range(len(rows))] + ["u\t4\t*\t0\t0\t*\t*\t0\t0\tACGT\tIIII"] * unmapped
    sam = path.with_name("reads.sam")
    sam.write_text("".join(f"@SQ\tSN:{name}\tLN:3000\n" for name in NAMES) + "\n".join(rows) + "\n")
    formats = [part for option in options for part in ("--output-fmt-option", option)]
    written = str(fasta(path.with_name("written.fa")))
    pysam.view("--no-PG", "-T", written, *formats, "-o", str(path), str(sam), catch_stdout=False)
    with suppress(pysam.SamtoolsError):  # of unsorted reads it leaves what it has written
        pysam.index(str(path))
    return path


def found(path, reference):
    return [(b.window.contig, *b.columns["alt_count"].tolist()) for b in each_batch(path, reference)]


LAYOUTS = [("multi_seq_per_slice=1",), ("multi_seq_per_slice=0",), ("seqs_per_slice=20", "slices_per_container=2")]


@pytest.mark.parametrize("options", [*LAYOUTS, ("version=2.1",), ("version=3.0",), ("embed_ref=1",), ("no_ref=1",)])
def test_a_cram_is_read_whatever_its_layout_and_the_fastas_spelling(tmp_path, options):
    path = reads_file(tmp_path / "t.cram", options=options, unmapped=30)
    (tmp_path / "written.fa").unlink()
    plain = tmp_path / "plain.fa.gz"
    pysam.tabix_compress(str(fasta(tmp_path / "plain.fa", ("20", "21", "22"))), str(plain))
    assert found(path, plain) == [("20", 50), ("21", 50), ("22", 50)]


@pytest.mark.parametrize("options", LAYOUTS)
@pytest.mark.parametrize(("earlier", "now"), [((0, 1), (0, 1, 2)), ((1, 2), (0, 1, 2)), ((0, 1, 2), (0, 1))])
def test_the_index_of_an_earlier_cram_is_refused(tmp_path, options, earlier, now):
    path, index = reads_file(tmp_path / "t.cram", earlier, options), tmp_path / "t.cram.crai"
    stale = index.read_bytes()
    reads_file(path, now, options)
    index.write_bytes(stale)
    with pytest.raises(InputError, match="index belongs to another version"):
        found(path, tmp_path / "written.fa")


def test_a_cram_is_never_decoded_against_the_fasta_in_its_header(tmp_path):
    path = reads_file(tmp_path / "t.cram", options=["multi_seq_per_slice=0"])
    with pytest.raises(InputError, match="another reference"):
        found(path, fasta(tmp_path / "other.fa", ("20", "21", "22"), BASES[::-1]))


@pytest.mark.parametrize(("name", "options"), [("t.bam", ()), *(("t.cram", options) for options in LAYOUTS)])
def test_reads_on_contigs_that_the_fasta_lacks_are_counted(tmp_path, name, options):
    path, partial = reads_file(tmp_path / name, options=options), fasta(tmp_path / "part.fa", (None, "chr21", None))
    (tmp_path / "written.fa").unlink()
    assert make_plan(ScanSettings(path, partial)).samples[0].unread == {"chr20": 50, "chr22": 50}
    assert found(path, partial) == [("chr21", 50)]


@pytest.mark.parametrize("options", LAYOUTS)
@pytest.mark.parametrize("order", [[*range(25, 50), *range(25)], [*range(25), *range(50, 100), *range(25, 50)]])
def test_an_unsorted_cram_is_refused_as_such(tmp_path, order, options):
    path = reads_file(tmp_path / "t.cram", options=options, order=order)
    with pytest.raises(InputError, match="not a coordinate-sorted"):
        found(path, tmp_path / "written.fa")


@pytest.mark.parametrize(
    "line",
    [b"@RG\tID:2\tSM:M\xfcller\tCN:Universit\xe4t\n", b"@XY\tAB:1\n", b"@PG\tID:x\tCL:a\tzz:b\n", b"@CO\t\xff\n"],
)
def test_any_header_that_samtools_reads_is_read(tmp_path, line):
    path = reads_file(tmp_path / "t.bam")
    raw = gzip.decompress(path.read_bytes())
    end = 8 + struct.unpack_from("<i", raw, 4)[0]
    with pysam.BGZFile(str(path), "wb", None) as file:
        file.write(raw[:4] + struct.pack("<i", end - 8 + len(line)) + raw[8:end] + line + raw[end:])
    pysam.index(str(path))
    assert found(path, tmp_path / "written.fa") == [(name, 50) for name in NAMES]
    assert make_plan(ScanSettings(path, tmp_path / "written.fa")).samples[0].name in ("t", "M_ller")


def test_several_samples_are_refused_only_if_they_have_reads(tmp_path):
    genome, header = Genome(tmp_path), ["@RG\tID:a\tSM:one", "@RG\tID:b\tSM:two", "@RG\tID:c\tSM:two"]

    def name(*groups):
        reads = [genome.read(100 + n, tags={"RG": group} if group else {}) for n, group in enumerate(groups)]
        return make_plan(ScanSettings(genome.bam(reads, header=header), genome.fasta)).samples[0].name

    assert name("b", "c") == "two"
    for groups in (("a", "b"), ("a", None)):
        with pytest.raises(InputError, match="2 samples, such as one and two"):
            name(*groups)


def test_another_layout_of_htslibs_structs_is_an_error(tmp_path, monkeypatch):
    genome = Genome(tmp_path)
    path = genome.bam(genome.tiling(0, 500, 5))
    fields = htslib._Iterator._fields_
    new, fewer = ("new", ctypes.c_int * 2), ("between", ctypes.c_int * 17)
    for moved in ([fields[0], new, *fields[1:]], [*fields[:4], fewer, *fields[5:]]):
        monkeypatch.setattr(htslib, "_Iterator", type("Moved", (ctypes.Structure,), {"_fields_": moved}))
        with pytest.raises(SomacallError, match="hts_itr_t"):
            measured(path, genome.fasta)
    swapped = [{"flag": "name_size", "name_size": "flag"}.get(name, name) for name in RECORD.names]
    monkeypatch.setattr(htslib, "RECORD", np.dtype([(n, RECORD[i]) for i, n in enumerate(swapped)], align=True))
    with pytest.raises(SomacallError, match="bam1_t"):
        htslib._verify_record.__wrapped__()


def test_extra_contigs_are_known_by_name():
    extra = {
        "chr1_KI270706v1_random", "chrUn_KI270302v1", "chr6_GL000250v2_alt", "chr1_KN196472v1_fix", "chr6_cox_hap2",
        "chrUn_JTFH01000001v1_decoy", "HLA-A*01:01:01:01", "hs37d5", "GL000207.1", "KI270728.1", "NT_187361.1",
        "CHR_HSCHR6_MHC_COX_CTG1", "HG1287_PATCH", "chrEBV", "NC_007605", "HPV16", "HPV-mCG2", "HTLV-1", "phiX174",
    }  # fmt: skip
    assert extra_contigs(["chr1", "X", "chrY", "chrM", "MT", "NC_000002.12", "transgene", *extra]) == extra
    assert not extra_contigs(["NW_003613580.1", "NW_003613581.1", "MT"])
