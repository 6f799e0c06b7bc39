include { flags ; named } from '../workflows/support/commands'

// Fit the boosting machine to the call sets' errors.
process BLINDSPOTS_FIT {
    label 'process_high'
    label 'image_blindspots'

    input:
    tuple val(names), path(queries, stageAs: 'queries/?/*', arity: '1..*')
    tuple path(shared, stageAs: 'inputs/*'), val(arguments)

    output:
    path 'model', emit: model
    tuple val('blindspots_fit'), eval('somacall --version'), emit: versions

    script:
    """
    blindspots_fit.py ${flags(query: named(names, queries))} ${arguments} --threads ${task.cpus}
    """

    stub:
    """
    mkdir model
    touch model/model.json
    """
}
