// Why each task that was given up failed.

include { contents ; unwritable } from './publishing'

def notes(subject) {
    return workflow.workDir.resolve("failures/${workflow.sessionId}-${workflow.runName}/${subject.md5()}")
}

// On a full disk a task cannot even record its error or its exit status.
def isFull(folder) {
    return folder.scheme == 'file' && folder.toFile().usableSpace < 1024 * 1024
}

// Nextflow's own error for that names no folder.
def nameFullDisk() {
    def folder = workflow.workDir
    def logger = log
    def check = { isFull(folder) }
    workflow.onError {
        if (check.call()) {
            logger.error("The disk of the work folder, ${folder}, is full. Free some space, and -resume.")
        }
    }
}

// An errorStrategy that lets the other samples go on. Nextflow keeps nothing of an ignored task, so note its cause.
def retryOrSetAside(task, subject, step) {
    if (isFull(workflow.workDir)) {
        return 'terminate'
    }
    // task.maxRetries would ask for the error strategy, and so call this function again.
    if (task.exitStatus in task.ext.retried && task.attempt <= task.get('maxRetries')) {
        return 'retry'
    }
    def stderr = task.workDir?.resolve('.command.err')
    def said = stderr?.exists() ? stderr.readLines().findAll { line -> line.trim() }.reverse() : []
    def cause = said.find { line -> line.startsWith('somacall: error: ') }?.minus('somacall: error: ') ?: said.find()
    def status = task.exitStatus == Integer.MAX_VALUE ? 'no exit status' : "exit status ${task.exitStatus}"
    def note = notes(subject).resolve(step.md5())
    def text = "${step} failed with ${status}${cause ? ': ' + cause : '.'}"
    log.warn("${subject}: ${text} See ${task.workDir?.toUriString()}")
    try {
        note.parent.mkdirs()
        note.text = text
    }
    catch (IOException e) {
        log.error(unwritable(workflow.workDir, e))
        return 'terminate'
    }
    return 'ignore'
}

def causes(subject) {
    return contents(notes(subject), '').values().collect { note -> note.text }.sort()
}
