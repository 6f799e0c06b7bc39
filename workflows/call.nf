// Scan and classify every case. One that fails does not stop the others; the manifest accounts for all.

include { CLASSIFY                                                               } from '../modules/classify'
include { MANIFEST                                                               } from '../modules/manifest'
include { PURITY                                                                 } from '../modules/purity'
include { SCAN                                                                   } from '../modules/scan'
include { CASES ; assayFilesOf ; lanesOf ; located ; metaOf ; readJson ; readsOf } from './cases'
include { FINISH ; versionTable                                                  } from './finish'
include { arguments ; pathsIn ; readingOptions ; stagedName                      } from './support/commands'
include { hasArrived ; publishSample                                             } from './support/evidence'
include { causes                                                                 } from './support/failures'
include { settleAll ; supersede ; unwritable                                     } from './support/publishing'

// Every expected sample, whether or not anything came of it.
def account(sample, outcome) {
    def reasons = sample.problems ?: (outcome?.reason ? [outcome.reason] : causes(sample.sample).take(1))
    return [
        sample: sample.sample,
        state: outcome?.results ? 'done' : 'failed',
        reason: outcome?.results ? null : reasons.join(' ') ?: 'its task ended with no result.',
        row: sample.row,
        patient: sample.patient,
        tumor: sample.tumor?.path,
        normal: sample.normal?.path,
        lanes: [tumor: sample.tumor, normal: sample.normal].collectEntries { role, reads -> [role, lanesOf(reads).collect { lane -> lane.path }] },
        intervals: sample.assay_files.intervals,
        primers: sample.assay_files.primers,
    ]
}

def plain(value) {
    if (value instanceof Map) {
        return value.collectEntries { name, item -> [name, plain(item)] }
    }
    return (value instanceof Path) ? value.toUriString() : (value instanceof List) ? value.collect { item -> plain(item) } : value
}

// What MANIFEST takes: the account of the run, and the files whose checksums it records.
def manifestInputs(settings, findings, outcomes, versions) {
    def roles = [
        'input', 'fasta', 'intervals', 'germline_resource', 'pon', 'pon_positions', 'hotspots', 'genotype', 'model',
        'context_model', 'track', 'primers', 'annotation', 'transcripts',
    ]
    def inputs = roles.collectMany { role ->
        pathsIn(settings[role]).collect { path -> [role: role, path: plain(path), staged: stagedName(path).toString()] }
    }
    def run = [
        versions: versions,
        settings: plain(settings),
        warnings: findings.warnings,
        inputs: inputs,
        samples: findings.cases.collect { sample -> account(sample, outcomes[sample.sample]) },
    ]
    def kept = findings.cases.findAll { sample -> outcomes[sample.sample]?.results }.collectMany { sample ->
        def reads = readsOf(sample)
        def files = [results: [outcomes[sample.sample].results], tumor_index: reads[1], normal_index: reads[3]]
        def own = sample.assay_files.collectEntries { role, address -> [role, [located(address)]] }
        (files + own).collectMany { role, paths -> paths.collect { path -> [[sample.sample, role], path] } }
    }
    return [run, arguments(settings, roles)[0], kept.collect { pair -> pair[0] }, kept.collect { pair -> pair[1] }]
}

def publishManifest(manifest, outdir) {
    def failed = readJson(manifest).samples.findAll { sample -> sample.state != 'done' }
    def reasons = failed.collect { sample -> "${sample.sample}: ${sample.reason}" }
    def dated = outdir.resolve("pipeline_info/manifest-${workflow.start.format('yyyyMMdd-HHmmss')}.json")
    try {
        failed.each { sample -> supersede(outdir.resolve("samples/${sample.sample}"), sample.sample) }
        dated.parent.mkdirs()
        manifest.copyTo(dated)
        manifest.copyTo(outdir.resolve('.partial-manifest')).moveTo(outdir.resolve('manifest.json'))
    }
    catch (Exception e) {
        dated.delete()
        error(([unwritable(outdir, e.cause ?: e)] + reasons).join('\n'))
    }
    return reasons
}

workflow CALL {
    take:
    run // the settings, as a value channel

    main:
    CASES(run)
    cases = CASES.out.findings.combine(run).flatMap { findings, settings ->
        // From here on results change, and a run that is cut short must not leave the last one's manifest.
        settings.outdir.resolve('manifest.json').delete()
        settleAll(settings.outdir.resolve('samples'))
        findings.mistakes.each { line -> log.warn(line) }
        findings.cases.findAll { sample -> !sample.problems }.collect { sample -> [sample.sample, sample, settings] }
    }

    shards = cases.flatMap { _id, sample, settings ->
        (1..settings.scatter).collect { shard ->
            def meta = metaOf(sample, settings) + [shard: shard as Integer, shards: settings.scatter as Integer]
            [meta] + readsOf(sample) + assayFilesOf(sample, settings)
        }
    }
    scanning = readingOptions() + ['hotspots', 'genotype', 'genotype_only', 'model']
    SCAN(shards, run.map { settings -> arguments(settings, scanning) })

    // A sample that lacks a shard never fills its group, and so is never classified.
    scanned = SCAN.out.evidence
        .map { meta, folder -> [groupKey(meta.id, meta.shards), [meta, folder]] }
        .groupTuple()
        .map { key, parts -> [key.getGroupTarget(), parts.sort(false) { part -> part[0].shard }] }
        .combine(cases, by: 0)
    PURITY(
        scanned.map { id, parts, sample, settings -> [[id: id, sex: sample.sex ?: settings.sex], parts.collect { part -> part[1] }] }
    )

    segmented = PURITY.out.segmentation
        .map { meta, segmentation -> [meta.id, meta, segmentation] }
        .combine(scanned, by: 0)
        .map { _id, meta, segmentation, parts, sample, settings ->
            def reads = readsOf(sample) + [assayFilesOf(sample, settings)[1]]
            def given = [meta + [purity: sample.purity ?: settings.purity], parts.collect { part -> part[1] }, segmentation]
            given + reads.collect { files -> settings.read_pictures ? files : [] }
        }
    classifying = [
        'fasta', 'pon', 'pon_positions', 'no_germline_resource', 'model', 'min_qual', 'no_self_calibration',
        'context_model', 'track', 'allow_mismatch', 'annotation', 'transcripts',
    ]
    CLASSIFY(segmented, run.map { settings -> arguments(settings, classifying) })

    published = CLASSIFY.out.results
        .map { meta, results -> [meta.id, results] }
        .combine(scanned, by: 0)
        .map { id, results, parts, _sample, _settings -> publishSample(id, results, parts) }
        .toList()
        .map { futures -> futures.collect { future -> future.get() }.collectEntries { outcome -> [outcome.id, outcome] } }
        .combine(SCAN.out.evidence.toList().map { parts -> [parts] })
        .combine(run)
        .map { outcomes, parts, settings ->
            // The evidence of a sample that failed later is cleared away, once nothing writes to it any more.
            parts.findAll { part -> !outcomes[part[0].id] }.each { part -> hasArrived(part[0], part[1]) }
            settleAll(settings.outdir.resolve('samples'))
            outcomes
        }
    versions = CASES.out.versions.mix(SCAN.out.versions, PURITY.out.versions, CLASSIFY.out.versions).unique()
    records = run
        .combine(CASES.out.findings)
        .combine(published)
        .combine(versions.toList().map { pairs -> versionTable(pairs) })
        .map { settings, findings, outcomes, table -> manifestInputs(settings, findings, outcomes, table) }
    MANIFEST(records)

    ending = MANIFEST.out.manifest.combine(run).combine(published).map { manifest, settings, outcomes ->
        def results = outcomes.sort().values().findResults { outcome -> outcome.results }
        [outdir: settings.outdir, results: results, manifest: manifest, failures: publishManifest(manifest, settings.outdir)]
    }
    FINISH(ending, versions.mix(MANIFEST.out.versions))
}
