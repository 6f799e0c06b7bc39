"""Rows that are only a piece of a whole allele, and sites to genotype that no read comes near."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from somacall.classify.filters import Failure, flagged, unflagged
from somacall.classify.panels import Panels
from somacall.classify.tables import SCORED, WHOLES
from somacall.formats.alleles import changed_spans
from somacall.formats.intervals import rows_by_contig
from somacall.formats.vcf import ALLELE

_PART = ["chrom", "part_pos", "part_ref", "part_alt"]


def with_unseen_sites(calls: pd.DataFrame, forced: pd.DataFrame, panels: Panels, first_row: int) -> pd.DataFrame:
    """SCORED, with a row for every site to genotype. The new ones are numbered from `first_row`."""
    wanted = forced.loc[forced["genotype"], ALLELE].astype({"chrom": calls["chrom"].dtype})
    wanted = wanted.merge(calls.loc[calls["genotype"], ALLELE], how="left", indicator=True)
    unseen = wanted.loc[wanted["_merge"] == "left_only", ALLELE].reset_index(drop=True)
    if unseen.empty:
        return calls
    nothing = {name: np.zeros(len(unseen), kind) for name, kind in calls.dtypes.items() if kind.kind in "iub"}
    start, end = changed_spans(unseen)
    known = {**unseen, "start": start, "end": end, "in_panel": panels.hold(unseen), "genotype": True, "qual": 0.0}
    known["strand_phred"] = 0.0  # INFO is never empty
    flags = flagged(unflagged(unseen.index), [Failure("RefCall", np.ones(len(unseen), bool), "no read is near")])
    added = pd.DataFrame(nothing | known | dict(flags)).reindex(columns=calls.columns).astype(calls.dtypes)
    return SCORED.of(pd.concat([calls, added.set_axis(added.index + first_row)]))


def near_parts(parts: pd.DataFrame) -> Callable[[pd.DataFrame], np.ndarray]:
    """Tells the rows that `settle_pieces` needs: those that begin where a whole allele or one of its changes does."""
    places = {
        contig: np.unique(parts[["pos", "part_pos"]].to_numpy()[rows])
        for contig, rows in rows_by_contig(parts["chrom"], len(parts)).items()
    }

    def near(calls: pd.DataFrame) -> np.ndarray:
        found = np.zeros(len(calls), bool)
        for contig, rows in rows_by_contig(calls["chrom"], len(calls)).items():
            found[rows] = np.isin(calls["pos"].to_numpy()[rows], places.get(contig, ()))
        return found

    return near


def _holders(calls: pd.DataFrame, parts: pd.DataFrame) -> pd.DataFrame:
    """The rows `piece` and `whole` of every two alleles where all changes of the one are among the other's."""
    near = calls[ALLELE].astype({"chrom": "str"}).reset_index(names="row")
    of_wholes = near.merge(parts)[["row", *_PART]]
    simple = near[~near["row"].isin(of_wholes["row"])].set_axis(["row", *_PART], axis=1)
    of_any = pd.concat([of_wholes, simple]).rename(columns={"row": "piece"})
    shared = of_any.merge(of_wholes.rename(columns={"row": "whole"})).value_counts(["piece", "whole"]).reset_index()
    within = shared["count"] == shared["piece"].map(of_any["piece"].value_counts())
    return shared.loc[within & (shared["piece"] != shared["whole"]), ["piece", "whole"]]


def settle_pieces(calls: pd.DataFrame, parts: pd.DataFrame, panels: Panels, piece_share: float) -> pd.DataFrame:
    """SCORED and WHOLES, once pieces are told from alleles in their own right.

    A few of a whole allele's reads miss one of its changes by error. What is left on them is no candidate and no
    driver. If it is a site to genotype, its counts include the whole allele's.
    """
    pairs = _holders(calls, parts)
    wholes = calls.loc[pairs["whole"]].assign(piece=pairs["piece"].to_numpy()).sort_values("alt_count", kind="stable")
    main = (
        wholes[wholes["candidate"]].reset_index(names="whole").drop_duplicates("piece", keep="last").set_index("piece")
    )
    own = calls.loc[main.index]
    leftover = main.index[~own["candidate"] | (own["alt_count"] < piece_share * main["alt_count"])]
    is_leftover, is_genotyped = calls.index.isin(leftover), calls["genotype"].to_numpy()
    changed = {"candidate": calls["candidate"] & ~is_leftover, "driver": calls["driver"].mask(is_leftover)}

    counted = wholes[calls.loc[wholes["piece"], "genotype"].to_numpy()].groupby("piece")
    gained = counted[["alt_count", "alt_reverse", "normal_alt"]].sum()
    gained = gained[~changed["candidate"][gained.index]]
    if len(gained):
        sites = calls.loc[gained.index]
        counts = {name: sites[name] + gained[name] for name in gained}
        for depth, ref, alt in (("depth", "ref_count", "alt_count"), ("normal_depth", "normal_ref", "normal_alt")):
            counts[depth] = np.maximum(sites[depth], counts[alt])
            counts[ref] = np.minimum(sites[ref], counts[depth] - counts[alt])
        counts["ref_reverse"] = sites["ref_reverse"] * counts["ref_count"] // sites["ref_count"].clip(1)
        changed |= {name: values.combine_first(calls[name]) for name, values in counts.items()}

    # A panel made of single changes lists an inherited allele by its parts.
    listed = parts[ALLELE].assign(held=panels.hold(parts[_PART].set_axis(ALLELE, axis=1)))
    by_parts = listed.groupby(ALLELE, as_index=False)["held"].all().query("held")
    held = calls[ALLELE].astype({"chrom": "str"}).reset_index(names="row").merge(by_parts)["row"]
    cleared = {"filters": calls["filters"] * ~is_leftover, "reasons": calls["reasons"].mask(is_leftover)}
    failure = Failure("PartOfAllele", is_leftover, "its reads carry more changes")
    changed |= dict(flagged(pd.DataFrame(cleared), [failure])) | {
        "in_panel": calls["in_panel"] | calls.index.isin(held)
    }
    part_of = main["whole"].reindex(calls.index[is_leftover & is_genotyped]).astype("Int32").reindex(calls.index)
    return (SCORED + WHOLES).of(calls.assign(**changed, part_of=part_of))
