include { flags ; named } from '../workflows/support/commands'

// Combine callers' VCFs into weak labels. With a truth, also fit the ensemble that labels other samples.
process LABEL {
    tag "${id}"
    label 'process_parallel'

    input:
    tuple val(id), val(callers), path(vcfs, stageAs: 'vcfs/?/*', arity: '1..*'),
        path(truth, stageAs: 'truth/*'), path(confident, stageAs: 'confident/*'), path(ensemble, stageAs: 'ensemble/*')
    tuple path(shared, stageAs: 'inputs/*'), val(arguments)

    output:
    tuple val(id), path('labels'), emit: labels
    tuple val('label'), eval('somacall --version'), emit: versions

    script:
    def given = flags(vcf: named(callers, vcfs), truth: truth, regions: confident, ensemble: ensemble)
    """
    label.py ${given} ${arguments} --threads ${task.cpus}
    """

    stub:
    """
    mkdir labels
    touch labels/labels.vcf.gz labels/hard_negatives.vcf.gz labels/ensemble.safetensors
    """
}
