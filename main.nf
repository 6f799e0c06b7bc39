#!/usr/bin/env nextflow

include { BLINDSPOTS              } from './workflows/blindspots'
include { CALL                    } from './workflows/call'
include { REFILTER                } from './workflows/refilter'
include { TRAIN                   } from './workflows/train'
include { SIMULATE                } from './modules/simulate'
include { nameFullDisk            } from './workflows/support/failures'
include { helpText ; readSettings } from './workflows/support/parameters'

workflow {
    def schema = new groovy.json.JsonSlurper().parseText(file("${projectDir}/nextflow_schema.json").text)
    if (params.help.toString() != 'false') {
        log.info(helpText(schema))
    }
    else {
        def settings = readSettings(params, schema)
        nameFullDisk()
        if (settings.workflow == 'train') {
            TRAIN(settings)
        }
        else if (settings.workflow == 'blindspots') {
            BLINDSPOTS(settings)
        }
        else if (settings.workflow == 'refilter') {
            REFILTER(settings)
        }
        else if (settings.input) {
            CALL(channel.value(settings))
        }
        else {
            SIMULATE(file("${projectDir}/assets/test_samplesheet.csv"))
            def simulated = SIMULATE.out.data.map { data ->
                def names = [input: 'samplesheet.csv', fasta: 'reference.fa', germline_resource: 'resource.vcf.gz']
                settings + names.collectEntries { parameter, name -> [parameter, data.resolve(name)] }
            }
            CALL(simulated)
        }
    }
}
