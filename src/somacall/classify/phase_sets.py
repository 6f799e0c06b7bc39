"""Phase sets: calls that lie on the same molecules, though too far apart to be one allele."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from somacall.classify.tables import PHASES
from somacall.classify.thresholds import PHASE_MOLECULES, PHASE_SHARE
from somacall.formats.vcf import ALLELE
from somacall.store.evidence import Evidence


def _links(passed: pd.DataFrame, carriers: pa.Table) -> np.ndarray:
    """Pairs of rows of `passed` that follow one another on enough molecules."""
    keys = carriers.select(ALLELE).to_pandas().reset_index(names="carried")
    found = passed[ALLELE].reset_index(names="row").merge(keys)
    lists = carriers["molecules"].take(found["carried"].to_numpy())
    rows = found["row"].to_numpy().repeat(pc.list_value_length(lists).to_numpy())
    contigs = passed["chrom"].factorize()[0]
    molecules = contigs[rows] << 32 | pc.list_flatten(lists).to_numpy()
    order = np.lexsort((rows, molecules))
    rows, molecules = rows[order], molecules[order]
    following = (molecules[1:] == molecules[:-1]) & (rows[1:] != rows[:-1])
    codes, shared = np.unique(rows[:-1][following] << 32 | rows[1:][following], return_counts=True)
    pairs = np.stack(np.divmod(codes, 1 << 32))
    rarer = passed["alt_count"].to_numpy()[pairs].min(axis=0)
    return pairs[:, shared >= np.maximum(PHASE_MOLECULES, PHASE_SHARE * rarer)]


def phase_sets(calls: pd.DataFrame, evidence: Evidence) -> pd.DataFrame:
    """PHASES: for a PASS call that shares molecules with another, the POS of the first in their set."""
    passed = calls.loc[calls["filters"] == 0, [*ALLELE, "alt_count"]].sort_values(["chrom", "pos"], kind="stable")
    index, passed = passed.index, passed.astype({"chrom": "str"}).reset_index(drop=True)
    places = pa.array(passed["pos"].unique())
    carriers = pa.concat_tables(evidence.map(lambda part: part.filter(pc.is_in(part["pos"], places)), "carriers"))
    pairs = _links(passed, carriers)
    _, sets = connected_components(coo_array((np.ones(pairs.shape[1]), pairs), (len(passed),) * 2), directed=False)
    first = passed["pos"].groupby(sets).transform("min") + 1
    phased = first.set_axis(index)[np.bincount(sets, minlength=1)[sets] > 1]
    return PHASES.of({"phase_set": phased.astype("Int32").reindex(calls.index)}, calls.index)
