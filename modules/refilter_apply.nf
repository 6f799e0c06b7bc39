include { flags } from '../workflows/support/commands'

// Write each VCF again with named filters added.
process REFILTER_APPLY {
    label 'process_high'

    input:
    path vcfs, stageAs: 'vcfs/?/*'
    path thresholds, stageAs: 'thresholds/*'
    tuple path(shared, stageAs: 'inputs/*'), val(arguments)

    output:
    path 'calls', emit: calls
    tuple val('refilter_apply'), eval('somacall --version'), emit: versions

    script:
    """
    refilter_apply.py ${flags(vcf: vcfs, thresholds: thresholds)} ${arguments} --threads ${task.cpus}
    """

    stub:
    """
    mkdir calls
    touch calls/refilter_summary.json
    """
}
