include { flags } from '../workflows/support/commands'
include { incoming ; outdir } from '../workflows/support/evidence'
include { retryOrSetAside } from '../workflows/support/failures'

// Read one shard of a case's reads into evidence tables, with the networks' scores. It needs no GPU.
process SCAN {
    tag "${meta.id} ${meta.shard}/${meta.shards}"
    label 'process_high'
    errorStrategy { retryOrSetAside(task, meta.id, "scan of shard ${meta.shard}/${meta.shards}") }
    publishDir path: { outdir() }, saveAs: { _name -> incoming(meta) }, mode: 'copy', failOnError: true

    input:
    tuple val(meta),
        path(tumor, stageAs: 'tumor/?/*'), path(tumor_index, stageAs: 'tumor_index/?/*'),
        path(normal, stageAs: 'normal/?/*'), path(normal_index, stageAs: 'normal_index/?/*'),
        path(intervals, stageAs: 'intervals/*'), path(primers, stageAs: 'primers/*')
    tuple path(shared, stageAs: 'inputs/*'), val(arguments)

    output:
    tuple val(meta), path('evidence'), emit: evidence
    tuple val('scan'), eval('somacall --version'), emit: versions

    script:
    def reads = flags(tumor: tumor, tumor_index: tumor_index, normal: normal, normal_index: normal_index)
    def names = flags(sample: meta.id, normal_sample: meta.normal)
    def assay = flags(platform: meta.platform, assay: meta.assay, intervals: intervals, primers: primers)
    """
    scan.py ${reads} ${names} ${assay} ${arguments} --shard ${meta.shard}/${meta.shards} --threads ${task.cpus}
    """

    stub:
    """
    mkdir evidence
    touch evidence/scan.json
    """
}
