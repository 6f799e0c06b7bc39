include { flags ; quote } from '../workflows/support/commands'
include { retryOrSetAside } from '../workflows/support/failures'

// Turn all shards of a case's evidence into its VCF, tables and page. The reads, if given, serve the page's pictures alone.
process CLASSIFY {
    tag "${meta.id}"
    label 'process_parallel'
    errorStrategy { retryOrSetAside(task, meta.id, 'classify') }

    input:
    tuple val(meta), path(evidence, stageAs: 'shard-?/*'), path(segmentation),
        path(tumor, stageAs: 'tumor/?/*'), path(tumor_index, stageAs: 'tumor_index/?/*'),
        path(normal, stageAs: 'normal/?/*'), path(normal_index, stageAs: 'normal_index/?/*'),
        path(primers, stageAs: 'primers/*')
    tuple path(shared, stageAs: 'inputs/*'), val(arguments)

    output:
    tuple val(meta), path('results'), emit: results
    tuple val('classify'), eval('somacall --version'), emit: versions

    script:
    def sample = flags(evidence: evidence, segmentation: segmentation, sex: meta.sex, purity: meta.purity)
    def reads = flags(tumor: tumor, tumor_index: tumor_index, normal: normal, normal_index: normal_index, primers: primers)
    """
    classify.py ${sample} ${reads} ${arguments} --threads ${task.cpus}
    """

    stub:
    """
    mkdir results
    touch results/${quote(meta.id)}.vcf.gz results/${quote(meta.id)}.vcf.gz.tbi results/${quote(meta.id)}.case.html
    echo '{}' >results/${quote(meta.id)}.summary.json
    """
}
