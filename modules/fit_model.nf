include { flags } from '../workflows/support/commands'

// Fit or fine-tune a model bundle. A task that asked for a GPU and has none fails.
process FIT_MODEL {
    label 'process_gpu'
    label 'image_train'

    input:
    path examples, stageAs: 'examples/?/*'
    tuple path(shared, stageAs: 'inputs/*'), val(arguments)

    output:
    path 'model', emit: bundle
    tuple val('fit_model'), eval('somacall --version'), emit: versions

    script:
    """
    fit_model.py ${flags(examples: examples, device: task.ext.device)} ${arguments} --threads ${task.cpus}
    """

    stub:
    """
    mkdir model
    echo '{"training": {"device": "${task.ext.device}"}}' >model/card.json
    """
}
