include { flags } from '../workflows/support/commands'
include { retryOrSetAside } from '../workflows/support/failures'

// Segment a case's genome and fit the grid of purity and ploidy. CLASSIFY refines that with the calls.
process PURITY {
    tag "${meta.id}"
    label 'process_medium'
    errorStrategy { retryOrSetAside(task, meta.id, 'purity') }

    input:
    tuple val(meta), path(evidence, stageAs: 'shard-?/*')

    output:
    tuple val(meta), path('purity/segmentation.safetensors'), emit: segmentation
    tuple val('purity'), eval('somacall --version'), emit: versions

    script:
    """
    purity.py ${flags(evidence: evidence, sex: meta.sex)}
    """

    stub:
    """
    mkdir purity
    touch purity/segmentation.safetensors
    """
}
