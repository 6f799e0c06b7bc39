// Scan and classify every case. One that fails does not stop the others; the manifest accounts for all.

include { CLASSIFY                                          } from '../modules/classify'
include { MANIFEST                                          } from '../modules/manifest'
include { SCAN                                              } from '../modules/scan'
include { CASES ; located ; metaOf ; readJson ; readsOf     } from './cases'
include { FINISH ; versionTable                             } from './finish'
include { arguments ; pathsIn ; stagedName                  } from './support/commands'
include { causes                                            } from './support/failures'
include { settleAll ; supersede ; tryToPublish ; unwritable } from './support/publishing'

def publishSample(id, results, shards, settings) {
    def evidence = shards.withIndex().collectEntries { folder, i ->
        ["${id}.evidence/${shards.size() > 1 ? "shard-${i + 1}/" : ''}".toString(), folder]
    }
    def reason = tryToPublish(['': results] + (settings.save_evidence ? evidence : [:]), settings.outdir.resolve("samples/${id}"))
    return reason ? [id: id, reason: "its results could not be published: ${reason}".toString()] : [id: id, results: results]
}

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
        'context_model', 'track', 'primers',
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
        [results: outcomes[sample.sample].results, tumor_index: located(sample.tumor.index), normal_index: located(sample.normal?.index)]
            .findAll { _role, path -> path instanceof Path }
            .collect { role, path -> [[sample.sample, role], path] }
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
            [metaOf(sample, settings) + [shard: shard as Integer, shards: settings.scatter as Integer]] + readsOf(sample)
        }
    }
    scanning = [
        'fasta', 'intervals', 'region', 'germline_resource', 'hotspots', 'genotype', 'genotype_only', 'model',
        'primers', 'min_depth', 'min_alt', 'min_fraction', 'min_mapq',
    ]
    SCAN(shards, run.map { settings -> arguments(settings, scanning) })

    // A sample that lacks a shard never fills its group, and so is never classified.
    scanned = SCAN.out.evidence
        .map { meta, folder -> [groupKey(meta.id, meta.shards), [meta.shard, folder]] }
        .groupTuple()
        .map { key, parts -> [key.getGroupTarget(), parts.sort(false) { part -> part[0] }.collect { part -> part[1] }] }
        .combine(cases, by: 0)
    classifying = [
        'fasta', 'pon', 'pon_positions', 'no_germline_resource', 'model', 'min_qual', 'no_self_calibration',
        'context_model', 'track', 'allow_mismatch',
    ]
    CLASSIFY(
        scanned.map { id, evidence, sample, _settings -> [[id: id, sex: sample.sex, purity: sample.purity], evidence] },
        run.map { settings -> arguments(settings, classifying) },
    )

    published = CLASSIFY.out.results
        .map { meta, results -> [meta.id, results] }
        .combine(scanned, by: 0)
        .map { id, results, evidence, _sample, settings -> publishSample(id, results, evidence, settings) }
        .toList()
        .map { outcomes -> outcomes.collectEntries { outcome -> [outcome.id, outcome] } }
    versions = CASES.out.versions.mix(SCAN.out.versions, CLASSIFY.out.versions).unique()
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
