include { flags } from '../workflows/support/commands'

// List every address at which a file of the samplesheet might lie.
process READ_SHEET {
    label 'process_single'

    input:
    tuple path(sheet, stageAs: 'sheet/*'), val(bases)

    output:
    path 'addresses.json', emit: addresses
    tuple val('read_sheet'), eval('somacall --version'), emit: versions

    script:
    """
    read_sheet.py ${flags(input: sheet, base: bases)} >addresses.json
    """

    stub:
    """
    read_sheet.py ${flags(input: sheet, base: bases)} >addresses.json
    """
}
