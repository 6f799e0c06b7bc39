"""A driver is named by its whole allele, and the hotspot table says what became of each."""

from urllib.parse import unquote

import numpy as np
import pandas as pd
import pysam
import pytest

from somacall.formats.hotspots import builtin_drivers
from somacall.formats.reference import Reference
from tests.builders import Genome
from tests.calling.conftest import Result, run


@pytest.fixture
def hotspots(genome, call, tmp_path):
    """Call the reads with these named hotspots; gives the result and the hotspot table by name."""

    def hotspots(reads, listed, *options):
        rows = [f"chr1\t{pos + 1}\t{ref}\t{alt}\t{name}" for name, (pos, ref, alt) in listed.items()]
        (path := tmp_path / "hotspots.tsv").write_text("\n".join(["chrom\tpos\tref\talt\tname", *rows]))
        result = call(genome, reads, "--hotspots", path, *options)
        return result, pd.read_csv(tmp_path / "out/s.hotspots.tsv", sep="\t").set_index("name")

    return hotspots


def codon(genome):
    first, second = genome.snv(3000), genome.snv(3001)
    return {"first": first, "second": second, "both": (3000, first[1] + second[1], first[2] + second[2])}


def test_a_doublet_takes_its_own_name_and_its_bases_name_it(genome, hotspots):
    listed = codon(genome)
    result, table = hotspots(genome.tiling(2800, 3300, 60, [([listed["both"]], 0.3)]), listed)
    assert result.passed == [listed["both"]] and result.records[listed["both"]].info["HOTSPOT"] == "both"
    assert table["status"].to_dict() == {"first": "other_allele", "both": "called", "second": "other_allele"}
    assert table.loc["first", "record"] == "chr1:3001:{}>{}".format(*listed["both"][1:])


def test_a_few_misread_copies_of_a_doublet_do_not_call_one_of_its_bases(genome, hotspots):
    listed = codon(genome)
    misread = [genome.read(2950 + n, 100, [listed["first"]]) for n in range(6)]
    reads = genome.tiling(2900, 3100, 600, [([listed["both"]], 0.4)]) + misread
    result, table = hotspots(reads, listed, "--assay", "panel")
    assert list(result.records) == [listed["both"]] and table.loc["first", "status"] == "other_allele"


def test_two_clones_are_two_drivers_and_not_their_doublet(genome, hotspots):
    listed = codon(genome)
    clones = (genome.tiling(2800, 3300, 40, [([listed[name]], 0.5)], seed=len(name)) for name in ("first", "second"))
    _, table = hotspots([read for clone in clones for read in clone], listed)
    assert table["status"].to_dict() == {"first": "called", "both": "other_allele", "second": "called"}


@pytest.mark.parametrize("paired", [False, True])
def test_a_germline_neighbour_does_not_make_a_driver_its_listed_doublet(genome, hotspots, paired):
    listed = codon(genome)
    germline, driver = listed.pop("first"), listed["second"]
    normal = genome.bam(genome.tiling(2800, 3300, 40, [([germline], 0.5)], seed=1), "normal.bam")
    origin = ["--normal", normal] if paired else ["--germline-resource", genome.vcf([(*germline, "AF=0.1")])]
    result, table = hotspots(genome.tiling(2800, 3300, 80, [([germline], 0.5), ([driver], 0.25)]), listed, *origin)
    assert result.passed == [driver] and table["status"].to_dict() == {"both": "other_allele", "second": "called"}


def test_a_listed_base_of_a_drivers_doublet_is_not_rescued(genome, hotspots):
    listed = codon(genome)
    reads, resource = genome.tiling(2800, 3300, 60, [([listed["first"]], 0.5)]), genome.vcf([listed["first"]])
    result, _ = hotspots(reads, {"both": listed["both"]}, "--germline-resource", resource)
    assert result.filters(listed["first"]) == {"NonSomatic"} and "HOTSPOT" not in result.records[listed["first"]].info


@pytest.mark.parametrize(
    ("carriers", "depth", "status"),
    [
        (19, 500, "called"),
        (2, 500, "below_threshold"),
        (0, 500, "not_found"),
        (0, 20, "low_power"),
        (0, 2, "not_assessed"),
    ],
)
def test_a_hotspot_is_judged_on_its_evidence_at_any_fraction(genome, hotspots, carriers, depth, status):
    driver, other = genome.snv(3000), genome.snv(3004)
    starts = np.random.default_rng(0).integers(2915, 2990, depth).tolist()
    reads = [
        genome.read(start, 100, [driver] * (n < carriers) + [other] * (n >= depth - carriers), flag=16 * (n % 2))
        for n, start in enumerate(starts)
    ]
    result, table = hotspots(reads, {"driver": driver}, "--assay", "wgs")
    assert table.loc["driver", ["status", "alt_count"]].tolist() == [status, carriers]
    assert list(result.records) == [driver] * (status == "called")


def called_drivers(fasta, drivers, folder):
    """Write each allele into reads of its own, and give the hotspot table and the names of the PASS records."""
    reference = Reference(fasta)
    header = pysam.AlignmentHeader.from_references(list(reference.lengths), list(reference.lengths.values()))
    lines, genome = [], Genome(folder)
    for row in drivers.itertuples():
        origin = row.pos - 400
        genome.bases = reference.fetch(row.chrom, origin, origin + 1000).decode()
        allele, length = (400, row.ref, row.alt), 100 + len(row.ref)
        for n, read in enumerate(genome.tiling(390, 410, 60, [([allele], 0.4)], length)):
            fields = (
                f"{row.Index}.{n}",
                read["flag"],
                row.chrom,
                origin + read["start"] + 1,
                60,
                read["cigar"],
                "*",
                0,
                0,
            )
            lines.append("\t".join(map(str, (*fields, read["bases"], "D" * len(read["bases"])))))
    reads = sorted(
        (pysam.AlignedSegment.fromstring(line, header) for line in lines), key=lambda r: (r.reference_id, r.pos)
    )
    with pysam.AlignmentFile(str(folder / "tumor.bam"), "wb0", header=header) as file:
        for read in reads:
            file.write(read)
    pysam.index(str(folder / "tumor.bam"))
    (folder / "targets.bed").write_text(
        "".join(f"{d.chrom}\t{d.pos - 50}\t{d.pos + 100}\n" for d in drivers.itertuples())
    )
    inputs = ["--tumor", folder / "tumor.bam", "--fasta", fasta, "--intervals", folder / "targets.bed", "--sample", "s"]
    run("call", *inputs, "--platform", "illumina", "--no-germline-resource", "--threads", 1, "--outdir", folder)
    result = Result(folder)
    names = {allele: unquote(result.records[allele].info.get("HOTSPOT", "")) for allele in result.passed}
    return pd.read_csv(folder / "s.hotspots.tsv", sep="\t"), names


@pytest.mark.real
@pytest.mark.parametrize(
    "fasta",
    ["reference/GRCh37.sparse", "reference/GRCh38.sparse", "reference/GRCh37.20_21", "reads/colo829/reference"],
)
def test_every_builtin_driver_that_a_reference_covers_gets_exactly_its_name(data, tmp_path, fasta):
    reference = Reference(data / f"{fasta}.fa.gz")
    drivers = builtin_drivers(reference)
    drivers = drivers[
        [b"N" not in reference.fetch(d.chrom, d.pos - 20, d.pos + len(d.ref) + 20) for d in drivers.itertuples()]
    ]
    assert len(drivers) > 10
    # A round holds one driver of each neighbourhood.
    neighbourhood = (drivers["pos"].diff().abs() > 500).cumsum()
    for _, some in drivers.groupby(drivers.groupby(neighbourhood).cumcount()):
        table, names = called_drivers(reference.path, some, tmp_path)
        assert names == {(d.pos, d.ref, d.alt): d.name for d in some.itertuples()}
        assert sorted(table.loc[table["status"] == "called", "name"]) == sorted(some["name"])


@pytest.mark.real
def test_an_unlisted_allele_that_a_rule_matches_is_named_and_gets_a_row(data, tmp_path):
    reference = Reference(data / "reference/GRCh37.sparse.fa.gz")
    ref = reference.fetch("7", 55242467, 55242481).decode()
    table, names = called_drivers(
        reference.path, pd.DataFrame([{"chrom": "7", "pos": 55242467, "ref": ref, "alt": "GG"}]), tmp_path
    )
    assert names == {(55242467, ref, "GG"): "EGFR exon 19 in-frame deletion"}
    assert table.loc[table["status"] == "called", "name"].tolist() == list(names.values())
