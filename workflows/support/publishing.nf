// Folders of results are replaced whole. publishDir copies file by file in the background, which can leave a
// file of an earlier run beside this one's, or half a VCF. So it only ever writes to a hidden folder: see evidence.nf.

// Azure has no folders. Nextflow writes this file into each that it makes there, and lists it like any other.
def marker() {
    return '.azure_blob_dir'
}

def filesIn(folder) {
    def found = []
    if (folder.exists()) {
        folder.eachFileRecurse { path -> found.add(path) }
    }
    return found.findAll { path -> !path.isDirectory() }
}

def removeMarkers(folder) {
    filesIn(folder).findAll { path -> path.name == marker() }.each { path -> java.nio.file.Files.delete(path) }
}

// A folder's files by their names within it, VCFs last.
def contents(folder, prefix) {
    return filesIn(folder)
        .findAll { path -> path.name != marker() }
        .sort { path -> path.name.endsWith('.vcf.gz') }
        .collectEntries { path -> [prefix + folder.relativize(path).toString(), path] }
}

// Beside a target lie its new files ('partial'), its old ones ('earlier'), and a sign that those have all left ('arriving').
def beside(target, role) {
    return target.resolveSibling(".${role}-${target.name}")
}

def clear(folder) {
    contents(folder, '').values().toList().reverse().each { path -> java.nio.file.Files.delete(path) }
    removeMarkers(folder)
    folder.deleteDir()
}

// In one step on a file system. An object store cannot rename a folder, so there a VCF leaves first or arrives last.
def move(source, target, vcfsFirst, suffix) {
    def files = contents(source, '').entrySet().toList()
    if (files && source.scheme == 'file' && !suffix && !target.exists()) {
        java.nio.file.Files.move(source, target)
    }
    else {
        (vcfsFirst ? files.reverse() : files).each { entry ->
            target.resolve(entry.key).parent.mkdirs()
            entry.value.moveTo(target.resolve(entry.key + suffix))
        }
    }
    clear(source)
    removeMarkers(target)
}

// An earlier result is kept, but not where it could pass for this run's, nor over one that was kept before.
def supersede(folder, sample) {
    if (contents(folder, '')) {
        def kept = folder.parent.resolveSibling('superseded')
        def number = (1..Short.MAX_VALUE).find { n -> !contents(kept.resolve(n > 1 ? "${sample}.${n}" : sample), '') }
        def target = kept.resolve(number > 1 ? "${sample}.${number}" : sample)
        move(folder, target, true, '.old')
        return target
    }
}

// What the tumor's reads were, by the sample's summary. Folders of other results have none.
def tumorOf(folder, sample) {
    try {
        def summary = new groovy.json.JsonSlurper().parseText(folder.resolve("${sample}.summary.json").text)
        return summary.checksums?.tumor ?: summary.files?.tumor
    }
    catch (Exception _e) {
        return null
    }
}

// Finish a swap whose new files have all arrived and undo any other, be it this run's or a killed one's.
def settle(target) {
    def earlier = beside(target, 'earlier')
    def arriving = beside(target, 'arriving')
    if (contents(beside(target, 'partial'), '') || !contents(target, '')) {
        if (arriving.exists()) {
            clear(target)
            java.nio.file.Files.delete(arriving)
        }
        move(earlier, target, false, '')
    }
    else if (contents(earlier, '') && tumorOf(earlier, target.name) != tumorOf(target, target.name)) {
        def kept = supersede(earlier, target.name)
        log.warn("${target.name}: its earlier result is not known to come from these tumor reads, and is kept in ${kept.toUriString()}")
    }
    java.nio.file.Files.deleteIfExists(arriving)
    clear(earlier)
    clear(beside(target, 'partial'))
}

// The swaps that a killed run or a failed sample left in a folder.
def settleAll(folder) {
    def names = []
    if (folder.exists()) {
        folder.eachFile { path -> names.add(path.name) }
    }
    def targets = names.findAll { name -> name =~ /^\.(earlier|partial)-/ }.collect { name -> name.split('-', 2)[1] }
    targets.unique().each { name -> settle(folder.resolve(name)) }
}

// Gives the reason for a failure: an exception would lose its type and its message on the way to another script.
def attempt(target, step) {
    try {
        step.call()
    }
    catch (IOException e) {
        return unwritable(target, e)
    }
    return null
}

// Add `folders`, by their prefixes, to the target's new files, and swap those in. If that fails, the earlier result stands.
def tryToSwap(folders, target) {
    def stage = beside(target, 'partial')
    def unswapped = attempt(target) {
        folders.collectEntries { prefix, folder -> contents(folder, prefix) }.each { name, path ->
            stage.resolve(name).parent.mkdirs()
            path.copyTo(stage.resolve(name))
        }
        move(target, beside(target, 'earlier'), true, '')
        beside(target, 'arriving').text = ''
        move(stage, target, false, '')
    }
    def unsettled = attempt(target) { settle(target) }
    return unswapped ?: unsettled
}

// The same, with nothing but `folders`.
def tryToPublish(folders, target) {
    return attempt(target) { settle(target) } ?: tryToSwap(folders, target)
}

def publish(folders, target) {
    def reason = tryToPublish(folders, target)
    if (reason) {
        error(reason)
    }
    return target
}

// Java's words for a full disk name no file, and those for a missing or forbidden file name no cause.
def unwritable(path, e) {
    def cause = (e instanceof java.nio.file.FileSystemException && !e.reason) ? "${e.class.simpleName}: ${e.message}" : e.message
    return "${path.toUriString()} cannot be written (${cause}). Check the free space and the permissions there.".toString()
}

// Two runs into one outdir would undo each other's swaps and manifests. The lock ends with the process.
def claim(outdir) {
    if (outdir.scheme != 'file') {
        return
    }
    def handle = new RandomAccessFile(outdir.resolve('.somacall-run.lock').toFile(), 'rw')
    workflow.onComplete { handle.close() }
    def lock = true
    try {
        lock = handle.channel.tryLock()
    }
    catch (IOException _e) {
        log.debug("${outdir} has no locks")
    }
    if (!lock) {
        error("--outdir: another run is writing to ${outdir.toUriString()}. Wait for it, or choose another folder.")
    }
}
