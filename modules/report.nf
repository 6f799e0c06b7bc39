include { flags } from '../workflows/support/commands'
include { retryOrSetAside } from '../workflows/support/failures'

// One MultiQC report of the run.
process REPORT {
    label 'process_medium'
    label 'image_report'
    errorStrategy { retryOrSetAside(task, '(report)', 'report') }

    input:
    tuple path(results, stageAs: 'results/?/*'), path(manifest)

    output:
    path 'report', emit: report
    tuple val('report'), eval('somacall --version'), emit: versions

    script:
    """
    mkdir -p results # nothing is staged there if every sample failed
    report.py ${flags(manifest: manifest)}
    """

    stub:
    """
    mkdir report
    touch report/multiqc_report.html
    """
}
