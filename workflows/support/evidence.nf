// Evidence tables take gigabytes a genome, so Nextflow publishes them itself, in the background, as each scan ends.
// They go to the hidden folder in which the sample's new files gather, and become visible with the rest.

include { beside ; contents ; tryToSwap } from './publishing'

// These two read the parameters themselves. As inputs of SCAN they would enter its hash, and another outdir would rerun it.
def outdir() {
    return file(params.outdir.toString(), glob: false)
}

// Where in the outdir a shard is published, if it is.
def incoming(meta) {
    def saved = params.workflow.toString().equalsIgnoreCase('call') && params.save_evidence.toString().equalsIgnoreCase('true')
    def stage = beside(outdir().resolve("samples/${meta.id}"), 'partial')
    return saved ? "samples/${stage.name}/${meta.id}.evidence${meta.shards > 1 ? "/shard-${meta.shard}" : ''}".toString() : null
}

// Nextflow gives no sign when a copy is done. One that fails ends the run, and it waits 12 hours for the others.
def hasArrived(meta, folder) {
    def sizes = incoming(meta) ? contents(folder, "${incoming(meta)}/").collectEntries { name, path -> [name, path.size()] } : [:]
    return (1..12 * 3600).any { _second ->
        def whole = sizes.every { name, size ->
            def copy = outdir().resolve(name)
            copy.exists() && copy.size() == size
        }
        if (!whole) {
            Thread.sleep(1000)
        }
        whole
    }
}

// A future of the sample's outcome. Each has a thread of its own, so that none waits for another's copies.
def publishSample(id, results, shards) {
    def outcome = new java.util.concurrent.CompletableFuture()
    Thread.startDaemon {
        try {
            def arrived = shards.every { meta, folder -> hasArrived(meta, folder) }
            def reason = arrived ? tryToSwap(['': results], outdir().resolve("samples/${id}")) : 'its evidence did not arrive.'
            outcome.complete(reason ? [id: id, reason: "its results could not be published: ${reason}".toString()] : [id: id, results: results])
        }
        catch (Throwable e) {
            outcome.completeExceptionally(e)
        }
    }
    return outcome
}
