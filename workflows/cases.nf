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

// A case's reads as SCAN and TENSORIZE take them.
def readsOf(sample) {
    return [sample.tumor.path, sample.tumor.index, sample.normal?.path, sample.normal?.index].collect { address -> located(address) }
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
        'hotspots', 'genotype', 'model', 'primers',
    ]
    CHECK(
        found,
        run.map { settings -> arguments(settings, names) },
        run.map { settings -> [platform: settings.platform, training: settings.workflow == 'train'] },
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
