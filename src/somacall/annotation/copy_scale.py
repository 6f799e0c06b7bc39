"""What turns a depth ratio into the tumor's copies, with a fitted purity or without one."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from somacall.annotation.depth_ratios import ratio_of
from somacall.verdict.depth import nearest_before
from somacall.verdict.grid import amount
from somacall.verdict.profile import Profile
from somacall.verdict.sex import Karyotype
from somacall.verdict.sites import CONTIG_SPAN, Floats, Ints, spread_out

_BROAD = 0.03  # of the genome: no cell survives the loss of both copies of so much
_PLAIN_LOSS = 0.88
_USUAL_PURITY, _LEAST_GUESSED_PURITY = 0.5, 0.35
_TELLING_CALLS = 3
_SNP_DEPTH, _MOST_PER_SNP = 100, 5.0  # reference bias limits what one SNP can say
_LOWERED, _MOST_SNPS = -0.05, 500_000  # the level below which SNPs are heard, and how many
_LAST_TARGET = 200  # bases; segments know only where their targets start
LOWEST_RATIO = 2**-7


@dataclass(frozen=True)
class TumorFacts:
    """What `classify` knows of the tumor."""

    lengths: dict[str, int]
    profile: Profile
    somatic_vafs: Floats

    @property
    def karyotype(self) -> Karyotype:
        return replace(Karyotype.of(pd.Index(self.lengths), self.lengths), sex=self.profile.sex)

    def on_axis(self, place: Ints) -> Ints:
        """The profile numbers the contigs in its own way."""
        numbers = pd.Index(self.lengths).get_indexer(self.profile.karyotype.contigs)
        return numbers[place // CONTIG_SPAN] * CONTIG_SPAN + place % CONTIG_SPAN


@dataclass(frozen=True)
class Scale:
    """Between depth ratios and the tumor's copies."""

    purity: float
    ploidy: float
    usual: float  # copies in the sample's average cell, at a ratio of 1
    one_copy: float  # the lowest ratio of an autosome that still has a copy

    def copies(self, ratio: Floats, germline: Ints) -> Floats:
        return (ratio * self.usual / 2 - 1 + self.purity) * germline / self.purity

    def ratio(self, copies: Ints | float, germline: Ints) -> Floats:
        return amount(self.purity, copies, germline) * 2 / (germline * self.usual)


def broad_loss(tumor: TumorFacts, segments: pd.DataFrame) -> float:
    """The ratio of the deepest loss that is too long to be of both copies; 1 if there is none. One gene's never is."""
    assayed = np.array(list(tumor.lengths.values()))[np.unique(segments["first"] // CONTIG_SPAN)].sum()
    segments = segments[segments["genes"] != 1].sort_values("level")
    broad = (segments["last"] - segments["first"]).cumsum() >= _BROAD * assayed
    return float(ratio_of(segments.loc[broad, "level"].to_numpy().min(initial=0)))


def scale_of(tumor: TumorFacts, autosomes: pd.DataFrame, broad: float) -> Scale:
    """Without a purity the genome is taken to be diploid, with the purity that broad losses or mutations suggest."""
    profile, signs = tumor.profile, [2 - 2 * broad] * (broad < _PLAIN_LOSS)
    if not profile.purity:
        signs += [2 * float(np.quantile(tumor.somatic_vafs, 0.75))] if len(tumor.somatic_vafs) >= _TELLING_CALLS else []
        purity = float(np.clip(max(signs, default=_USUAL_PURITY), _LEAST_GUESSED_PURITY, 1))
        return Scale(purity, 2, 2, 1 - purity / 2 if signs else 0.5)
    usual = 2.0
    if profile.pieces is not None and profile.fit.states is not None:
        starts = tumor.on_axis(profile.pieces.start)
        row = nearest_before(np.sort(starts), autosomes["place"].to_numpy())
        copies = np.append(profile.fit.states.total[np.argsort(starts)], np.nan)[row]
        ratio = ratio_of(autosomes.groupby("segment")["level"].transform("mean").to_numpy())
        usual = float(np.nanmedian(amount(profile.purity, copies) / ratio.clip(LOWEST_RATIO)))
    return Scale(profile.purity, profile.ploidy or 2, usual, min((2 - profile.purity) / usual, broad))


def snp_balance(tumor: TumorFacts, segments: pd.DataFrame) -> Floats:
    """The log odds that each segment's heterozygous SNPs are even, as in the normal cells that outlast a deletion,
    and not as uneven as the loss of one copy in two would leave them: at the purity, or else at that depth."""
    place = tumor.on_axis(tumor.profile.heterozygous.place)
    row = np.searchsorted(segments["first"], place, "right") - 1
    last = np.where(segments["level"] < _LOWERED, segments["last"] + _LAST_TARGET, -1)
    within = np.flatnonzero((row >= 0) & (place <= last[row]))
    within = within[spread_out(len(within), _MOST_SNPS)]
    snps, row = tumor.profile.heterozygous[within], row[within]
    purity = tumor.profile.purity
    ratio = np.full(len(row), 1 - purity / 2) if purity else ratio_of(segments["level"].to_numpy())[row]
    lost = 2 - 1 / ratio.clip(0.52, 1)
    ref, alt = (counts * np.minimum(_SNP_DEPTH / snps.tumor.depth.clip(1), 1) for counts in vars(snps.tumor).values())
    uneven = np.logaddexp(*(one * np.log(lost) + other * np.log(2 - lost) for one, other in ((ref, alt), (alt, ref))))
    odds = (np.log(2) - uneven).clip(-_MOST_PER_SNP, _MOST_PER_SNP)
    return np.bincount(row, odds, len(segments)).astype(float)
