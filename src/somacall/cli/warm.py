import contextlib
import shlex
import tempfile
from pathlib import Path

import click

_CALL = "call --fasta reference.fa --threads 1"
_SAMPLE = "simulate --depth 20 --normal-depth 12 --mutations-per-mb 200 --compression 0 --length 1500000"
_SHORT_READS = (
    f"{_CALL} --tumor tumor.bam --normal normal.bam --genotype truth.vcf.gz --pon resource.vcf.gz --outdir paired",
    f"{_CALL} --tumor odd.bam --assay panel --primers primers.bed --germline-resource dense.vcf.gz --outdir odd",
)
_LONG_READS = (
    f"{_SAMPLE} --platform ont",
    f"{_CALL} --tumor tumor.bam --germline-resource resource.vcf.gz --sample warm",
    "compare --truth truth.vcf.gz --query warm.vcf.gz --fasta reference.fa --match haplotype --no-plots",
    "synthesize --reads normal.bam --fasta reference.fa --count 5 --outdir synthesized",
)


@click.command()
@click.pass_context
def command(context: click.Context) -> None:
    """Compile the kernels by calling small simulated samples, so that no later call has to.

    They are kept beside the package, where a read-only installation still finds them.
    """
    from somacall.simulation.warm_up_inputs import write_dense_resource, write_odd_reads

    def run(*steps: str) -> None:
        for step in steps:
            context.find_root().command.main(shlex.split(step), standalone_mode=False)

    with tempfile.TemporaryDirectory(prefix="somacall-") as scratch, contextlib.chdir(scratch):
        run(f"{_SAMPLE} --platform illumina")
        write_odd_reads(Path("tumor.bam"), Path("odd.bam"), Path("primers.bed"))
        write_dense_resource(Path("reference.fa"), Path("dense.vcf"))
        run(*_SHORT_READS, *_LONG_READS)
