// The end of every workflow: versions, the report, and a non-zero exit if anything failed.

include { REPORT                                     } from '../modules/report'
include { causes                                     } from './support/failures'
include { clear ; marker ; tryToPublish ; unwritable } from './support/publishing'

def versionTable(pairs) {
    def steps = pairs.sort(false) { pair -> pair.join(' ') }.collectEntries()
    return [pipeline: workflow.manifest.version, nextflow: workflow.nextflow.version.toString()] + steps
}

workflow FINISH {
    take:
    outcome // once: [outdir:, results: [folder], manifest: file or null, failures: [text]]
    versions // [step, version]

    main:
    cleared = outcome.map { done ->
        clear(done.outdir.resolve('multiqc'))
        [done.results, done.manifest ?: []]
    }
    REPORT(cleared)

    report = REPORT.out.report.toList().map { folders -> [folder: folders.find()] }
    table = versions.mix(REPORT.out.versions).unique().toList().map { pairs -> versionTable(pairs) }
    outcome.combine(report).combine(table).subscribe { done, made, steps ->
        def yaml = done.outdir.resolve('pipeline_info/versions.yml')
        def unwritten = [made.folder ? tryToPublish(['': made.folder], done.outdir.resolve('multiqc')) : null].findAll()
        try {
            yaml.parent.mkdirs()
            yaml.text = steps.collect { step, version -> "${step}: \"${version}\"\n" }.join()
            [done.outdir, yaml.parent, done.outdir.resolve('samples'), done.outdir.resolve('labels'), done.outdir.resolve('superseded')]
                .each { folder -> java.nio.file.Files.deleteIfExists(folder.resolve(marker())) }
        }
        catch (IOException e) {
            unwritten.add(unwritable(yaml, e))
        }
        // MultiQC is an extra: without it there is a warning and no report, but the run has done its work.
        def failures = done.failures + unwritten + causes('(report)').findAll { cause -> !cause.contains('needs multiqc') }
        if (failures) {
            error("The run is incomplete. What did finish is in ${done.outdir.toUriString()}\n${failures.join('\n')}")
        }
    }
}
