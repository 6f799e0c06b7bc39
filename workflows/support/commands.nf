// From settings to a task's files and command line.

def quote(value) {
    return "'" + value.toString().replace("'", "'\\''") + "'"
}

// [min_qual: 8, pon: [a, b], force: true, sex: null] gives --min-qual='8' --pon='a' --pon='b' --force
def flags(options) {
    def words = options.collectMany { name, value ->
        def flag = '--' + name.replace('_', '-')
        def items = (value instanceof Collection) ? value.toList() : [value]
        items
            .findAll { item -> (item instanceof Boolean) ? item : item != null }
            .collect { item -> (item instanceof Boolean) ? flag : "${flag}=${quote(item)}" }
    }
    return words.join(' ')
}

// Values of the form NAME=FILE.
def named(names, paths) {
    return [names, paths.collect { path -> path.toString() }].transpose().collect { pair -> pair.join('=') }
}

// The settings that every process takes that reads alignments. Intervals and primers come with each sample.
def readingOptions() {
    return ['fasta', 'region', 'germline_resource', 'min_depth', 'min_alt', 'min_fraction', 'min_mapq']
}

// The start of a command that is given `value` as JSON on its standard input.
def piped(value) {
    return "printf %s ${quote(groovy.json.JsonOutput.toJson(value))} |"
}

def pathsIn(value) {
    def items = (value instanceof Map) ? value.values() : (value instanceof List) ? value : [value]
    return items.findAll { item -> item instanceof Path }
}

// A file's indexes: those that a parameter names, or else those that lie beside it.
def indexesOf(path, settings) {
    def given = ['fasta_fai', 'germline_resource_tbi', 'pon_tbi'].collectMany { name -> pathsIn(settings[name]) }
    def suffixes = path == settings.fasta ? ['.fai', '.gzi'] : path.name =~ /\.b?gz$/ ? ['.tbi', '.csi'] : []
    return suffixes.findResults { suffix ->
        def beside = path.resolveSibling(path.name + suffix)
        given.find { index -> index.name == beside.name } ?: (beside.exists() ? beside : null)
    }
}

def stagedName(value) {
    if (value instanceof Map) {
        return value.collect { name, path -> "${name}=${stagedName(path)}" }
    }
    if (value instanceof List) {
        return value.collect { path -> stagedName(path) }
    }
    return (value instanceof Path) ? "inputs/${value.name}" : value
}

// The named settings as a process takes them: the files to stage under inputs/, and the options that name them.
// Only these enter the task's hash, so a setting that a process does not take never reruns it.
def arguments(settings, names) {
    def options = settings.subMap(names)
    def paths = options.values().collectMany { value -> pathsIn(value) }
    def staged = paths.collectMany { path -> [path] + indexesOf(path, settings) }.unique()
    def twins = staged.groupBy { path -> path.name }.values().find { same -> same.size() > 1 }
    if (twins) {
        error("${twins.collect { path -> path.toUriString() }.join(' and ')} have one name. Rename one, or link to it.")
    }
    return [staged, flags(options.collectEntries { name, value -> [name, stagedName(value)] })]
}
