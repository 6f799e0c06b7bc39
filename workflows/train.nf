// Fit a model bundle to labelled samples. Any failure ends the run: a model of part of the data is another model.

include { FIT_FOREST                                        } from '../modules/fit_forest'
include { FIT_MODEL                                         } from '../modules/fit_model'
include { SCAN                                              } from '../modules/scan'
include { TENSORIZE                                         } from '../modules/tensorize'
include { CASES ; assayFilesOf ; located ; metaOf ; readsOf } from './cases'
include { FINISH                                            } from './finish'
include { LABELS                                            } from './labels'
include { arguments ; readingOptions                        } from './support/commands'
include { causes                                            } from './support/failures'
include { publish                                           } from './support/publishing'

workflow NETWORKS {
    take:
    labelled
    settings

    main:
    inputs = labelled.map { sample, truth, hard_negatives ->
        def own = ['germline', 'confident', 'artifacts'].collect { column -> located(sample.training[column]) }
        def meta = metaOf(sample, settings) + [cancer_type: sample.cancer_type]
        [meta] + readsOf(sample) + assayFilesOf(sample, settings) + [truth, own[0], own[1], own[2] ?: hard_negatives]
    }
    TENSORIZE(inputs, arguments(settings + [images: settings['size']], readingOptions() + ['images']))

    examples = TENSORIZE.out.examples
        .toSortedList { a, b -> a[0].id <=> b[0].id }
        .map { pairs -> pairs.collect { pair -> pair[1] } }
    fitting = settings + [name: settings.model_name, hold_out: settings.hold_out?.tokenize(',')]
    FIT_MODEL(examples, arguments(fitting, ['fine_tune', 'size', 'steps', 'batch_size', 'hold_out', 'cap_per_type', 'trees', 'name']))

    emit:
    bundle   = FIT_MODEL.out.bundle
    versions = TENSORIZE.out.versions.mix(FIT_MODEL.out.versions)
}

workflow FOREST {
    take:
    labelled
    settings

    main:
    reads = labelled.map { sample, _truth, _hard_negatives ->
        [metaOf(sample, settings) + [shard: 1, shards: 1]] + readsOf(sample) + assayFilesOf(sample, settings)
    }
    SCAN(reads, arguments(settings, readingOptions() + ['model']))

    scanned = SCAN.out.evidence.toList().map { pairs -> pairs.collectEntries { meta, folder -> [meta.id, folder] } }
    samples = labelled.toSortedList { a, b -> a[0].sample <=> b[0].sample }.map { rows -> [rows: rows] }
    inputs = samples.combine(scanned).map { all, evidence ->
        def ids = all.rows.collect { row -> row[0].sample }
        def failed = ids.findAll { id -> !evidence[id] }
        if (failed) {
            error("No forest was fitted.\n${failed.collect { id -> "${id}: ${causes(id).join(' ')}" }.join('\n')}")
        }
        def optional = ['artifacts', 'confident'].collect { column ->
            all.rows.collect { row -> located(row[0].training[column]) }.findAll()
        }
        [ids.collect { id -> evidence[id] }, all.rows.collect { row -> row[1] }] + optional
    }
    names = ['fasta', 'model', 'trees', 'folds', 'group_by', 'min_gain', 'miss_cost', 'name']
    FIT_FOREST(inputs, arguments(settings + [name: settings.model_name], names))

    emit:
    bundle   = FIT_FOREST.out.bundle
    versions = SCAN.out.versions.mix(FIT_FOREST.out.versions)
}

workflow TRAIN {
    take:
    settings

    main:
    CASES(channel.value(settings))
    cases = CASES.out.findings.map { findings ->
        if (findings.mistakes) {
            error("Nothing was run. Mend these mistakes:\n${findings.mistakes.join('\n')}")
        }
        findings.cases
    }
    LABELS(cases, settings)
    fitted = settings.fit == 'forest' ? FOREST(LABELS.out.labelled, settings) : NETWORKS(LABELS.out.labelled, settings)

    labels = LABELS.out.folders.toList().map { pairs -> pairs.collectEntries() }
    ending = fitted.bundle.combine(labels).map { bundle, folders ->
        folders.each { id, folder -> publish(['': folder], settings.outdir.resolve("labels/${id}")) }
        publish(['': bundle], settings.outdir.resolve('model'))
        [outdir: settings.outdir, results: [bundle], failures: []]
    }
    FINISH(ending, CASES.out.versions.mix(LABELS.out.versions, fitted.versions))
}
