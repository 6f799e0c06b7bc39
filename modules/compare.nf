include { flags ; quote } from '../workflows/support/commands'

// Score one call set against the truth.
process COMPARE {
    tag "${name}"
    label 'process_medium'

    input:
    tuple val(name), path(query, stageAs: 'query/*')
    tuple path(shared, stageAs: 'inputs/*'), val(arguments)

    output:
    tuple val(name), path("comparison/${name}"), emit: comparison
    tuple val('compare'), eval('somacall --version'), emit: versions

    script:
    """
    compare.py ${flags(query: query, outdir: 'comparison/' + name)} ${arguments}
    """

    stub:
    """
    mkdir -p comparison/${quote(name)}
    touch comparison/${quote(name)}/summary.json
    """
}
