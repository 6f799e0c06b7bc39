// Parameters as nextflow_schema.json declares them. No plugin is used, since many labs run offline.

include { claim } from './publishing'

def declared(schema) {
    return schema['$defs'].values().collectEntries { group -> group['properties'] }
}

def helpText(schema) {
    def groups = schema['$defs'].values().collect { group ->
        def lines = group['properties'].findAll { _name, rule -> !rule.hidden }.collect { name, rule ->
            def choices = rule['enum'] ? " One of ${rule['enum'].join(', ')}." : ''
            def preset = rule['default'] ? " [default: ${rule['default']}]" : ''
            "  --${name.padRight(23)} ${rule.description}${choices}${preset}"
        }
        ([group.title] + lines).join('\n')
    }
    def usage = 'nextflow run . -profile docker --input sheet.csv --fasta FA --germline_resource VCF --outdir results'
    return ([schema.description, "  ${usage}"] + groups).join('\n\n') + '\n'
}

def existing(address, rule) {
    def path = file(address, glob: false)
    if (!path.exists()) {
        throw new IllegalArgumentException("${address} does not exist")
    }
    if (path.isDirectory() != (rule.format == 'directory-path')) {
        throw new IllegalArgumentException("${address} is ${path.isDirectory() ? 'a' : 'not a'} folder")
    }
    return path
}

// A list, or text with commas between its items. Those within a pattern's braces do not count.
def itemsOf(value) {
    def items = (value instanceof List) ? value : value.toString().split(/,(?![^{]*\})/).toList()
    return items.collect { item -> item.toString().trim() }.findAll()
}

def fileList(value) {
    return itemsOf(value).collectMany { address ->
        def found = address =~ /[*?{]/ && !(address =~ /^https?:/) ? files(address).sort() : [existing(address, [:])]
        if (!found) {
            throw new IllegalArgumentException("no file matches ${address}")
        }
        // A pattern such as *.vcf* is not meant to take in the indexes.
        found.findAll { path -> !(path.extension in ['tbi', 'csi', 'idx']) } ?: found
    }
}

// Items of the form NAME=FILE. A bare file is named after itself.
def namedFiles(value) {
    def pairs = itemsOf(value).collect { item ->
        def parts = item =~ /^(?:(\w[\w.-]*)=)?(.*)/
        def path = existing(parts[0][2], [:])
        [parts[0][1] ?: path.simpleName, path]
    }
    if (pairs.collectEntries().size() < pairs.size()) {
        throw new IllegalArgumentException('two files have one name. Write each as NAME=FILE')
    }
    return pairs.collectEntries()
}

def number(text, rule) {
    def whole = rule.type == 'integer'
    if (!(whole ? text.isLong() : text.isBigDecimal())) {
        throw new IllegalArgumentException("${text} is not a${whole ? ' whole' : ''} number")
    }
    def value = whole ? text.toLong() : text.toBigDecimal()
    if (value < rule.minimum || (rule.maximum != null && value > rule.maximum)) {
        throw new IllegalArgumentException("${text} is not ${rule.minimum} ${rule.maximum ? "to ${rule.maximum}" : 'or more'}")
    }
    return value
}

// Everything is read as text: the strict parser leaves values as strings, in which 'false' would be true.
def convert(value, rule) {
    def text = value.toString()
    if (rule.type == 'object') {
        return value
    }
    if (rule.type == 'boolean') {
        if (!(text.toLowerCase() in ['true', 'false'])) {
            throw new IllegalArgumentException("${text} is neither true nor false")
        }
        return text.toLowerCase() == 'true'
    }
    if (text == 'true') {
        throw new IllegalArgumentException('it needs a value')
    }
    if (rule['enum']) {
        def choice = rule['enum'].find { word -> word.equalsIgnoreCase(text) }
        if (!choice) {
            throw new IllegalArgumentException("${text} is not one of ${rule['enum'].join(', ')}")
        }
        return choice
    }
    if (rule.type in ['integer', 'number']) {
        return number(text, rule)
    }
    if (rule.format == 'file-path-pattern') {
        return rule.named ? namedFiles(value) : fileList(value)
    }
    return rule.exists && !rule.shipped?.contains(text) ? existing(text, rule) : text
}

def unknown(name, known) {
    def bare = name.toLowerCase().replaceAll(/[-_]/, '')
    def near = known.find { other -> other.replace('_', '') == bare } ?: known.toList().closest(name).find()
    return "--${name}: there is no such parameter. ${near ? "Did you mean --${near}?" : 'See --help.'}"
}

def required(settings) {
    return [
        call: settings.simulate && !settings.input ? [] : ['input', 'fasta'],
        train: ['input', 'fasta'],
        blindspots: ['truth', 'query', 'fasta', 'regions'],
        refilter: ['vcfs', 'known'],
    ].get(settings.workflow, [])
}

// Results are published hours later, which is too late to learn that they cannot be.
def writable(outdir) {
    try {
        outdir.mkdirs()
        def probe = outdir.resolve('.partial-probe')
        probe.text = ''
        probe.delete()
        claim(outdir)
    }
    catch (IOException e) {
        error("--outdir: ${outdir.toUriString()} cannot be written to (${e}). Check the path, its permissions and the free space.")
    }
    return outdir
}

def withValues(parameters) {
    return [:] + parameters.findAll { _name, value -> value != null && value.toString() != '' }
}

// Every parameter with its proper type, and with files as paths. All mistakes are told at once.
def readSettings(given, schema) {
    def rules = declared(schema)
    def genome = given.genomes.find { name, _resources -> name.equalsIgnoreCase(given.genome?.toString()) }
    def preset = withValues(genome?.value ?: [:])
    if (given.workflow.toString().equalsIgnoreCase('refilter') && preset.germline_resource) {
        preset.germline_resource = itemsOf(preset.germline_resource).take(1) // it takes one, and needs its frequencies
    }
    def values = preset + withValues(given)
    def mistakes = given.keySet().findAll { name -> !rules.containsKey(name) }.collect { name -> unknown(name, rules.keySet()) }
    def settings = [:]
    rules.findAll { name, _rule -> values.containsKey(name) }.each { name, rule ->
        try {
            settings[name] = convert(values[name], rule)
        }
        catch (IllegalArgumentException e) {
            mistakes.add("--${name}: ${e.message}.")
        }
    }
    required(settings).findAll { name -> !values.containsKey(name) }.each { name ->
        mistakes.add("--${name}: the ${settings.workflow} workflow needs it. ${rules[name].description}")
    }
    if (settings.gpu_queue && !settings.queue && workflow.profile.tokenize(',').contains('azurebatch')) {
        mistakes.add('--gpu_queue: on Azure, automatic and named pools do not mix. Give --queue too.')
    }
    if (mistakes) {
        error(mistakes.join('\n'))
    }
    settings.remove('genomes')
    return settings + [outdir: writable(file(settings.outdir, glob: false))]
}
