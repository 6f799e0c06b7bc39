"""Mutect2 at its makers' defaults, with the read orientation model and no panel of normals.

    python -m benchmarks.mutect2 --tumor t.bam --normal n.bam --fasta ref.fa --outdir out

Needs Java 17, and Maven to fetch GATK (415 MB) into .cache/gatk on first use. The BAMs need read groups.
"""

import argparse
import gzip
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pysam

POM = Path(__file__).with_name("mutect2.pom.xml")
JARS = Path(__file__).resolve().parents[1] / ".cache/gatk"


def class_path() -> str:
    """GATK's own jar goes first, because it overrides classes of the others."""
    if not (JARS / "made").exists():
        fetch = ["mvn", "-B", "-q", "-f", POM, "dependency:copy-dependencies", f"-DoutputDirectory={JARS}"]
        subprocess.run(fetch, check=True)
        (JARS / "made").touch()
    return os.pathsep.join(map(str, [*JARS.glob("gatk-4*.jar"), JARS / "*"]))


def gatk(folder: Path, *arguments: object) -> None:
    """GATK looks up its own host name. A hosts file answers, and where it can be done the network is taken away."""
    (folder / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    unshare = ["unshare", "-n"]
    allowed = shutil.which("unshare") and subprocess.run([*unshare, "true"], capture_output=True).returncode == 0
    java = ["java", "-Xmx4g", "-XX:ActiveProcessorCount=1", f"-Djdk.net.hosts.file={folder / 'hosts'}"]
    command = [*java, "-cp", class_path(), "org.broadinstitute.hellbender.Main", *map(str, arguments)]
    with (folder / f"{arguments[0]}.log").open("w") as log:
        if subprocess.run(unshare + command if allowed else command, stdout=log, stderr=log).returncode:
            raise SystemExit(f"{arguments[0]} failed: see {log.name}")


def plain_reference(fasta: Path, folder: Path) -> Path:
    """An uncompressed FASTA in the folder, with the index and the dictionary that GATK needs.

    One that this function made before is used where it lies.
    """
    dictionary = fasta.with_suffix(".dict")
    if fasta.name == "reference.fa" and dictionary.exists() and dictionary.stat().st_mtime >= fasta.stat().st_mtime:
        return fasta
    plain = folder / "reference.fa"
    if plain.resolve() != fasta.resolve():
        plain.unlink(missing_ok=True)
        if fasta.suffix == ".gz":
            with gzip.open(fasta) as packed, plain.open("wb") as out:
                shutil.copyfileobj(packed, out)
        else:
            plain.symlink_to(os.path.relpath(fasta.resolve(), folder.resolve()))
    pysam.faidx(str(plain))
    pysam.samtools.dict(str(plain), "-o", str(plain.with_suffix(".dict")))
    return plain


def mutect2(
    outdir: Path,
    tumor: Path,
    fasta: Path,
    normal: Path | None = None,
    germline_resource: Path | None = None,
    intervals: Path | None = None,
) -> Path:
    """Call on one core, and give the filtered VCF. The germline resource needs AF."""
    outdir.mkdir(parents=True, exist_ok=True)
    reference = plain_reference(fasta, outdir)
    raw, calls = outdir / "unfiltered.vcf.gz", outdir / "calls.vcf.gz"
    f1r2, priors = outdir / "f1r2.tar.gz", outdir / "orientation.tar.gz"
    options = ["-R", reference, "-I", tumor, "--native-pair-hmm-threads", 1]
    if normal:
        with pysam.AlignmentFile(str(normal), reference_filename=str(reference)) as bam:
            options += ["-I", normal, "-normal", bam.header["RG"][0]["SM"]]
    if germline_resource:
        options += ["--germline-resource", germline_resource]
    if intervals:
        options += ["-L", intervals]
    gatk(outdir, "Mutect2", *options, "--f1r2-tar-gz", f1r2, "-O", raw)
    gatk(outdir, "LearnReadOrientationModel", "-I", f1r2, "-O", priors)
    gatk(outdir, "FilterMutectCalls", "-R", reference, "-V", raw, "--ob-priors", priors, "-O", calls)
    return calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("tumor", "fasta", "outdir", "normal", "germline-resource", "intervals"):
        parser.add_argument(f"--{name}", type=Path, required=name in ("tumor", "fasta", "outdir"))
    print(mutect2(**vars(parser.parse_args())))


if __name__ == "__main__":
    main()
