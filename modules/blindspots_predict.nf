include { flags } from '../workflows/support/commands'

// Predict each variant's chance of detection.
process BLINDSPOTS_PREDICT {
    label 'process_medium'

    input:
    path model
    tuple path(shared, stageAs: 'inputs/*'), val(arguments)

    output:
    path 'predictions', emit: predictions
    tuple val('blindspots_predict'), eval('somacall --version'), emit: versions

    script:
    """
    blindspots_predict.py ${flags(model: model)} ${arguments}
    """

    stub:
    """
    mkdir predictions
    touch predictions/predictions.tsv
    """
}
