from pathlib import Path
from typing import Any

import click

from somacall.classify.settings import ClassifySettings
from somacall.cli import options, stages
from somacall.scan.settings import ScanSettings, each_file


@click.command()
@stages.reading
@stages.forcing
@stages.deciding
@stages.model
@options.threads
@options.outdir
def command(threads: int, outdir: Path, **given: Any) -> None:
    """Call somatic variants from a tumor, with or without its normal: `scan`, then `classify`."""
    from somacall.classify.origin import require_resource
    from somacall.cli.results import Results
    from somacall.scan.plan import make_plan
    from somacall.scan.run import scan
    from somacall.store.evidence import Evidence

    reading, deciding = (options.settings_from(ScanSettings, given), options.settings_from(ClassifySettings, given))
    require_resource(deciding, each_file(reading.tumor)[0], bool(reading.normal), bool(reading.germline_resource))
    plan = make_plan(reading)
    results = Results(plan.reference, plan.platform, plan.targets, given)
    sample = plan.samples[0].name
    with results.staged(outdir, sample) as stage:
        scan(plan, results.bundle, stage / f"{sample}.evidence", threads)
        results.write(Evidence([stage / f"{sample}.evidence"], threads), stage, plan)
