// From a samplesheet to checked cases. A mistake that is more than one sample's own ends the run here.

include { CHECK      } from '../modules/check'
include { READ_SHEET } from '../modules/read_sheet'
include { arguments  } from './support/commands'

def readJson(path) {
    return new groovy.json.JsonSlurper().parseText(path.text)
}

def located(address) {
    return address ? file(address, glob: false) : []
}

def isReadable(address) {
    try {
        def path = located(address)
        return path.scheme == 'file' ? path.isFile() && path.canRead() : path.exists()
    }
    catch (Exception e) {
        log.warn("${address}: ${e.message}")
        return false
    }
}

def lanesOf(reads) {
    return reads ? [reads] + reads.later_lanes : []
}

// A case's reads as processes take them: the tumor's lanes, their indexes, and the same of the normal.
def readsOf(sample) {
    return [sample.tumor, sample.normal].collectMany { reads ->
        ['path', 'index'].collect { part -> lanesOf(reads).collect { lane -> located(lane[part]) } }
    }
}

// Its intervals and its primers: the sheet's, or else the run's.
def assayFilesOf(sample, settings) {
    return ['intervals', 'primers'].collect { role -> located(sample.assay_files[role]) ?: settings[role] ?: [] }
}

def metaOf(sample, settings) {
    return [id: sample.sample, normal: sample.normal?.name, platform: sample.platform, assay: sample.assay ?: settings.assay]
}

workflow CASES {
    take:
    run // the settings, as a value channel

    main:
    sheets = run.map { settings ->
        [settings.input, [settings.input.parent, workflow.launchDir].collect { base -> base.toUriString() }]
    }
    READ_SHEET(sheets)

    // Reads in an object store are not fetched for the sake of their headers: scan checks them when it starts.
    found = sheets.combine(READ_SHEET.out.addresses).map { sheet, bases, addresses ->
        def readable = readJson(addresses).findAll { address -> isReadable(address) }
        def local = readable.findAll { address -> located(address).scheme == 'file' }
        [sheet, bases, readable - local, local, local.collect { address -> located(address) }]
    }
    names = [
        'fasta', 'intervals', 'region', 'germline_resource', 'pon', 'pon_positions', 'no_germline_resource',
        'hotspots', 'genotype', 'model', 'primers', 'annotation', 'transcripts', 'context_model', 'track',
    ]
    CHECK(
        found,
        run.map { settings -> arguments(settings, names) },
        run.map { settings ->
            def training = settings.workflow == 'train'
            [platform: settings.platform, training: training, forest: training && settings.fit == 'forest']
        },
    )

    checked = CHECK.out.findings.map { path ->
        def result = readJson(path)
        result.warnings.each { line -> log.warn(line) }
        if (!result.runnable) {
            error("Nothing was run. Mend these mistakes:\n${result.mistakes.join('\n')}")
        }
        result
    }

    emit:
    findings = checked
    versions = READ_SHEET.out.versions.mix(CHECK.out.versions)
}
