include { flags ; piped } from '../workflows/support/commands'

def whereStaged(remote, local, reads) {
    def staged = [local, reads.collect { path -> path.toString() }].transpose().collectEntries()
    return staged + remote.collectEntries { address -> [address, null] }
}

// Find every mistake in the sheet and its files. The stub opens none of those, so they may be empty.
process CHECK {
    label 'process_single'

    input:
    tuple path(sheet, stageAs: 'sheet/*'), val(bases), val(remote), val(local), path(reads, stageAs: 'reads/?/*', arity: '0..*')
    tuple path(shared, stageAs: 'inputs/*'), val(arguments)
    val options

    output:
    path 'check.json', emit: findings
    tuple val('check'), eval('somacall --version'), emit: versions

    script:
    """
    ${piped(whereStaged(remote, local, reads))} check.py ${flags([input: sheet, base: bases] + options)} ${arguments}
    """

    stub:
    """
    ${piped(whereStaged(remote, local, reads))} check.py ${flags([input: sheet, base: bases] + options)}
    """
}
