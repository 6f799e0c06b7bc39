// The test profile's reads: two small tumors of one person, beside a sheet that names them.
process SIMULATE {
    label 'process_single'

    input:
    path sheet

    output:
    path 'data', emit: data
    tuple val('simulate'), eval('somacall --version'), emit: versions

    script:
    """
    simulate.py --platform illumina --length 600000 --contigs 3 --normal-depth 30 --seed 1 --outdir data
    simulate.py --platform ont --fasta data/reference.fa --germline data/germline.vcf.gz --seed 2 --outdir data/ont
    cp ${sheet} data/samplesheet.csv
    """

    stub:
    """
    mkdir -p data/ont
    touch data/{tumor,normal,ont/tumor}.bam{,.bai} data/reference.fa data/resource.vcf.gz
    cp ${sheet} data/samplesheet.csv
    """
}
