include { flags } from '../workflows/support/commands'

// Search for the cohort's cut-offs.
process REFILTER_TRAIN {
    label 'process_high'

    input:
    path vcfs, stageAs: 'vcfs/?/*'
    tuple path(shared, stageAs: 'inputs/*'), val(arguments)

    output:
    path 'training', emit: training
    tuple val('refilter_train'), eval('somacall --version'), emit: versions

    script:
    """
    refilter_train.py ${flags(vcf: vcfs)} ${arguments} --threads ${task.cpus}
    """

    stub:
    """
    mkdir training
    touch training/thresholds.json
    """
}
