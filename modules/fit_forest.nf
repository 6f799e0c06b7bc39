include { flags } from '../workflows/support/commands'

// Fit a bundle's random forest to validated calls. Each list has a file for every sample, or is empty.
process FIT_FOREST {
    label 'process_high'

    input:
    tuple path(evidence, stageAs: 'evidence/?/*'), path(truth, stageAs: 'truth/?/*'),
        path(artifacts, stageAs: 'artifacts/?/*'), path(confident, stageAs: 'confident/?/*')
    tuple path(shared, stageAs: 'inputs/*'), val(arguments)

    output:
    path 'model', emit: bundle
    tuple val('fit_forest'), eval('somacall --version'), emit: versions

    script:
    def samples = flags(evidence: evidence, truth: truth, artifacts: artifacts, regions: confident)
    """
    fit_forest.py ${samples} ${arguments} --threads ${task.cpus}
    """

    stub:
    """
    mkdir model
    touch model/card.json
    """
}
