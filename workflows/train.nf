// Fit a model bundle to samples with truth. Any failure ends the run: a model of part of the data is another model.

include { FIT_MODEL                          } from '../modules/fit_model'
include { TENSORIZE                          } from '../modules/tensorize'
include { CASES ; located ; metaOf ; readsOf } from './cases'
include { FINISH                             } from './finish'
include { arguments                          } from './support/commands'
include { publish                            } from './support/publishing'

workflow TRAIN {
    take:
    settings

    main:
    CASES(channel.value(settings))
    cases = CASES.out.findings.flatMap { findings ->
        if (findings.mistakes) {
            error("Nothing was run. Mend these mistakes:\n${findings.mistakes.join('\n')}")
        }
        findings.cases.collect { sample ->
            def labels = ['truth', 'germline', 'confident'].collect { column -> located(sample.training[column]) }
            [metaOf(sample, settings) + [cancer_type: sample.cancer_type]] + readsOf(sample) + labels
        }
    }
    reading = [
        'fasta', 'intervals', 'primers', 'region', 'germline_resource', 'min_depth', 'min_alt', 'min_fraction', 'min_mapq',
    ]
    TENSORIZE(cases, arguments(settings + [images: settings['size']], reading + ['images']))

    examples = TENSORIZE.out.examples
        .toSortedList { a, b -> a[0].id <=> b[0].id }
        .map { pairs -> pairs.collect { pair -> pair[1] } }
    fitting = settings + [name: settings.model_name, hold_out: settings.hold_out?.tokenize(',')]
    FIT_MODEL(examples, arguments(fitting, ['fine_tune', 'size', 'steps', 'batch_size', 'hold_out', 'cap_per_type', 'name']))

    ending = FIT_MODEL.out.bundle.map { bundle ->
        publish(['': bundle], settings.outdir.resolve('model'))
        [outdir: settings.outdir, results: [bundle], failures: []]
    }
    FINISH(ending, CASES.out.versions.mix(TENSORIZE.out.versions, FIT_MODEL.out.versions))
}
