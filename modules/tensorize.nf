include { flags } from '../workflows/support/commands'

// Write a case's training examples.
process TENSORIZE {
    tag "${meta.id}"
    label 'process_high'

    input:
    tuple val(meta),
        path(tumor, stageAs: 'tumor/?/*'), path(tumor_index, stageAs: 'tumor_index/?/*'),
        path(normal, stageAs: 'normal/?/*'), path(normal_index, stageAs: 'normal_index/?/*'),
        path(intervals, stageAs: 'intervals/*'), path(primers, stageAs: 'primers/*'),
        path(truth, stageAs: 'truth/*'), path(germline, stageAs: 'germline/*'),
        path(confident, stageAs: 'confident/*'), path(hard_negatives, stageAs: 'hard_negatives/*')
    tuple path(shared, stageAs: 'inputs/*'), val(arguments)

    output:
    tuple val(meta), path('examples'), emit: examples
    tuple val('tensorize'), eval('somacall --version'), emit: versions

    script:
    def reads = flags(tumor: tumor, tumor_index: tumor_index, normal: normal, normal_index: normal_index)
    def names = flags(sample: meta.id, normal_sample: meta.normal, cancer_type: meta.cancer_type)
    def assay = flags(platform: meta.platform, assay: meta.assay, intervals: intervals, primers: primers)
    def labels = flags(truth: truth, germline: germline, confident: confident, hard_negatives: hard_negatives)
    """
    tensorize.py ${reads} ${names} ${assay} ${labels} ${arguments} --threads ${task.cpus}
    """

    stub:
    """
    mkdir examples
    touch examples/examples.json
    """
}
