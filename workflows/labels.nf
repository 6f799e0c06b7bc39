// Each training sample's truth: its own, or weak labels from several callers' VCFs.

include { LABEL ; LABEL as FIT_ENSEMBLE } from '../modules/label'
include { located                       } from './cases'
include { arguments                     } from './support/commands'

def callsOf(sample) {
    def callers = sample.callers.keySet().sort()
    return [sample.sample, callers, callers.collect { name -> located(sample.callers[name]) }]
}

workflow LABELS {
    take:
    cases // once: the list of all
    settings

    main:
    options = arguments(settings, ['fasta', 'min_callers'])

    // The first sample that has both a truth and callers' VCFs shows how far to trust each caller.
    validated = cases.flatMap { samples ->
        def wanted = !settings.ensemble && samples.any { sample -> !sample.training.truth }
        samples
            .findAll { sample -> wanted && sample.training.truth && sample.callers.size() > 1 }
            .take(1)
            .collect { sample -> callsOf(sample) + [located(sample.training.truth), located(sample.training.confident), []] }
    }
    FIT_ENSEMBLE(validated, options)
    ensemble = FIT_ENSEMBLE.out.labels.toList().map { fitted ->
        [file: fitted ? fitted[0][1].resolve('ensemble.safetensors') : settings.ensemble ?: []]
    }

    every = cases.flatMap { samples -> samples }
    unlabelled = every.filter { sample -> !sample.training.truth }
    LABEL(unlabelled.combine(ensemble).map { sample, found -> callsOf(sample) + [[], [], found.file] }, options)
    weak = unlabelled
        .map { sample -> [sample.sample, sample] }
        .combine(LABEL.out.labels, by: 0)
        .map { _id, sample, folder -> [sample, folder.resolve('labels.vcf.gz'), folder.resolve('hard_negatives.vcf.gz')] }
    given = every.filter { sample -> sample.training.truth }.map { sample -> [sample, located(sample.training.truth), []] }

    emit:
    labelled = given.mix(weak) // [sample, truth, hard negatives]
    folders  = FIT_ENSEMBLE.out.labels.mix(LABEL.out.labels)
    versions = FIT_ENSEMBLE.out.versions.mix(LABEL.out.versions)
}
