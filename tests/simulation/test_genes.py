import pandas as pd
import pytest

from somacall.annotation.genes import Genes
from somacall.formats.hotspots import read_hotspots
from somacall.formats.reference import Reference
from somacall.formats.vcf import ALLELE, read_vcf
from somacall.simulation.run import simulate
from somacall.simulation.settings import Genome, Mutations, Sequencing, Simulation


def made_up(folder, per_mb, seed=1):
    genome = Genome(length=120_000, contigs=2, genes=12)
    simulate(
        Simulation(genome, mutations=Mutations(per_mb), library=Sequencing(assay="exome", depth=1), seed=seed), folder
    )
    return Genes.load(folder / "genes.gtf", Reference(folder / "reference.fa"))


@pytest.mark.parametrize("seed", [1, 2])
def test_genes_code_for_proteins_and_hotspots_name_their_changes(tmp_path, seed):
    genes = made_up(tmp_path, 1000, seed)
    for transcript in map(genes.transcript, range(12)):
        protein = transcript.translate(transcript.spliced())
        assert protein[0] == "M" and protein.index("*") == len(protein) - 1
        for (_, donor), (acceptor, _) in zip(transcript.exons, transcript.exons[1:], strict=False):
            assert transcript.bases(donor, donor + 2) + transcript.bases(acceptor - 2, acceptor) == "GTAG"

    hotspots = read_hotspots(tmp_path / "hotspots.tsv", genes.reference)
    for row in hotspots.itertuples():
        gene, change = row.name.split()
        (transcript,) = genes.of_gene(gene)
        bases, at = transcript.spliced(), transcript.offset(row.pos)
        old, new = map(transcript.translate, (bases, bases[:at] + row.alt + bases[at + len(row.ref) :]))
        assert [f"{a}{n}{b}" for n, (a, b) in enumerate(zip(old, new, strict=True), 1) if a != b] == [change]
    truth = set(read_vcf(tmp_path / "truth.vcf.gz").records[ALLELE].itertuples(index=False))
    present = [allele in truth for allele in hotspots[ALLELE].itertuples(index=False)]
    assert present == pd.read_csv(tmp_path / "hotspots.tsv", sep="\t")["in_tumor"].eq("yes").tolist()
    assert sum(present) == 3 and len(present) > 20


def test_a_tumor_without_mutations_has_no_drivers(tmp_path):
    made_up(tmp_path, 0)
    assert set(pd.read_csv(tmp_path / "hotspots.tsv", sep="\t")["in_tumor"]) == {"no"}
