"""Publishing on the real engine, from every state in which a fault or a kill can leave a sample's folder."""

import fcntl
import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCRIPT = f"""
include {{ publishSample }} from '{ROOT}/workflows/support/evidence'
include {{ causes ; notes }} from '{ROOT}/workflows/support/failures'
include {{ settleAll ; tryToPublish }} from '{ROOT}/workflows/support/publishing'

// Called while the new files are copied. The link makes the step fail that follows the old files' leaving.
def obstruct(outdir) {{
    if (outdir.name == 'blocked' && !outdir.resolve('samples/.arriving-s').isLink()) {{
        java.nio.file.Files.createSymbolicLink(outdir.resolve('samples/.arriving-s'), outdir.resolve('no/such/file'))
    }}
    return ''
}}

workflow {{
    file('killed').eachFile {{ outdir -> settleAll(outdir.resolve('samples')) }}
    file('published').eachFile {{ outdir ->
        def prefix = new Expando(plus: {{ name -> obstruct(outdir) + name }})
        def folders = [(prefix): outdir.resolve('new')]
        def reason = tryToPublish(folders, outdir.resolve('samples/s'))
        if (reason) {{
            outdir.resolve('error').text = reason
        }}
    }}

    notes('s').mkdirs()
    notes('s').resolve('.azure_blob_dir').text = ''
    notes('s').resolve('scan').text = 'the cause'
    file('cause').text = causes('s').first()

    // The evidence of `slow` is half copied. The rest follows only once `quick`, which started later, is published.
    def outcomes = ['slow', 'quick'].collect {{ id ->
        publishSample(id, file('work/results'), [[[id: id, shard: 1, shards: 1], file('work/evidence')]])
    }}
    outcomes[1].get()
    file('meanwhile').text = file('results/samples/slow').exists().toString()
    file('results/samples/.partial-slow/slow.evidence/table').append('second half')
    outcomes[0].get()
}}
"""
NAMES = ("s.summary.json", "s.vcf.gz.tbi", "s.vcf.gz")


def result(run, tumor="a"):
    return dict.fromkeys(NAMES, json.dumps({"run": run, "checksums": {"tumor": tumor}}))


OLD, NEW, OTHER = result("old") | {"s.png": "old"}, result("new"), result("new", "b")
MARKERS = {".azure_blob_dir": "", "s.evidence/.azure_blob_dir": ""}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def read(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def within(folder, files, suffix=""):
    return {f"{folder}/{name}{suffix}": text for name, text in files.items()}


def states():
    """The files after each step of a swap that goes file by file, and the result that is due from there."""
    files = within("s", OLD) | within(".partial-s", NEW)
    for name in sorted(OLD, key=lambda name: name != "s.vcf.gz"):
        files[f".earlier-s/{name}"] = files.pop(f"s/{name}")
        yield dict(files), OLD
    files[".arriving-s"] = ""
    for name in NAMES:
        yield dict(files), OLD
        files[f"s/{name}"] = files.pop(f".partial-s/{name}")
    for name in (".arriving-s", ".earlier-s/s.vcf.gz", ".earlier-s/s.summary.json"):
        yield dict(files), NEW
        del files[name]


@pytest.fixture(scope="module")
def lab(tmp_path_factory, nextflow):
    lab = tmp_path_factory.mktemp("publishing")
    for number, (files, _) in enumerate(states()):
        write(lab / f"killed/{number}/samples", files)
    for case, new in {"same": NEW, "other": OTHER, "unreadable": NEW, "blocked": NEW}.items():
        write(lab / "published" / case, within("samples/s", OLD) | within("new", new))
    write(lab / "published/other", {"superseded/s/s.vcf.gz.old": "older"})
    (lab / "published/unreadable/new/s.tsv").symlink_to("gone")
    write(lab / "published/marked", within("samples/s", OLD) | within("new", NEW | MARKERS))
    write(lab / "killed/marked/samples", within(".earlier-s", OLD) | within("s", NEW) | within(".partial-s", MARKERS))
    write(lab / "killed/first/samples", {".partial-s/s.vcf.gz": "", ".arriving-s": "", "s/s.summary.json": ""})
    write(lab / "work", within("results", NEW) | {"evidence/table": "first half, second half"})
    for name, text in (("slow", "first half, "), ("quick", "first half, second half")):
        write(lab / "results/samples", {f".partial-{name}/{name}.evidence/table": text})
    (lab / "main.nf").write_text(SCRIPT)
    done = nextflow(lab, "run", "main.nf", "--workflow", "call", "--save_evidence", "true", "--outdir", "results")
    assert done.returncode == 0, done.stdout
    return lab


def test_a_killed_swap_is_finished_or_undone(lab):
    for number, (_, due) in enumerate(states()):
        assert read(lab / f"killed/{number}") == within("samples/s", due), number
    assert read(lab / "killed/first") == {}


def test_azures_folder_markers_are_not_taken_for_files(lab):
    assert read(lab / "published/marked/samples") == read(lab / "killed/marked/samples") == within("s", NEW)
    assert (lab / "cause").read_text() == "the cause"


def test_a_sample_appears_when_its_own_evidence_is_whole(lab):
    assert (lab / "meanwhile").read_text() == "false"
    for name in ("slow", "quick"):
        assert read(lab / "results/samples" / name) == NEW | {f"{name}.evidence/table": "first half, second half"}


@pytest.mark.parametrize("case", ["unreadable", "blocked"])
def test_a_failed_swap_leaves_the_earlier_result_and_names_the_folder(lab, case):
    assert read(lab / "published" / case / "samples") == within("s", OLD)
    assert "samples/s cannot be written" in (lab / "published" / case / "error").read_text()


def test_only_a_result_of_the_same_reads_is_replaced(lab):
    assert read(lab / "published/same") == within("samples/s", NEW) | within("new", NEW)
    assert read(lab / "published/other/samples") == within("s", OTHER)
    assert read(lab / "published/other/superseded") == {"s/s.vcf.gz.old": "older"} | within("s.2", OLD, ".old")


def test_a_second_run_into_an_outdir_is_refused(tmp_path, pipeline):
    (tmp_path / "results").mkdir()
    with (tmp_path / "results/.somacall-run.lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        run = pipeline(tmp_path, "-stub", "-profile", "test", fails=True)
    assert "another run is writing to" in run.output and not run.tasks
