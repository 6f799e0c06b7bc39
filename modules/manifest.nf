include { piped } from '../workflows/support/commands'

def bySample(owners, kept) {
    return [owners, kept.collect { path -> path.toString() }]
        .transpose()
        .groupBy { pair -> pair[0][0] }
        .collectEntries { sample, pairs ->
            def roles = pairs.groupBy { pair -> pair[0][1] }
            [sample, roles.collectEntries { role, same -> [role, same.collect { pair -> pair[1] }] }]
        }
}

// Add checksums to the account of the run. `owners` gives each kept file's sample and role.
process MANIFEST {
    label 'process_single'

    input:
    tuple val(run), path(shared, stageAs: 'inputs/*'), val(owners), path(kept, stageAs: 'kept/?/*', arity: '0..*')

    output:
    path 'manifest.json', emit: manifest
    tuple val('manifest'), eval('somacall --version'), emit: versions

    script:
    """
    ${piped(run: run, staged: bySample(owners, kept))} manifest.py
    """

    stub:
    """
    ${piped(run: run, staged: bySample(owners, kept))} manifest.py
    """
}
