"""Placing new utterances in train, validation or test, without moving any that are placed."""

import pandas as pd

from xfer_assets.digests import digest
from xfer_assets.errors import XferError
from xfer_assets.study.settings import Split

# Whole speakers or recordings are held out unless the set would miss its share by more than this factor.
SIZE_TOLERANCE = 2
# Unseen test speakers are worth more than that: up to this share, which admits three equal speakers.
LARGEST_TEST_SHARE = 0.4


def group_column(unit: str, settings: Split) -> str:
    """The key whose utterances stay together."""
    if unit in ("speaker", "recording"):
        return f"{unit}_key"
    return "audio_id" if settings.shared_sentences else "sentence_key"


def seeded_order(keys: pd.Index, seed: int) -> pd.Index:
    """A shuffle that depends on neither the order of the rows nor a library's random numbers."""
    return keys.map(lambda key: digest([seed, key]))


def _choose_groups(rows: pd.DataFrame, column: str, wanted: float, seed: int, at_least_one: bool) -> set[str]:
    """Groups whose seconds come close to `wanted`: all that fit, then the one that best closes the gap."""
    # An unnamed speaker could be anyone, and so cannot count as unseen.
    seconds = rows[rows[column] != ""].groupby(column)["duration"].sum()
    chosen, too_large = set(), {}
    for key, size in seconds.sort_index(key=lambda keys: seeded_order(keys, seed)).items():
        if size <= wanted:
            chosen.add(str(key))
            wanted -= size
        else:
            too_large[str(key)] = size
    smallest = min(too_large, key=too_large.__getitem__, default=None)
    if smallest and (too_large[smallest] < 2 * wanted or (at_least_one and not chosen)):
        chosen.add(smallest)
    return chosen


def choose_unit(rows: pd.DataFrame, split: str, total_seconds: float, settings: Split) -> str:
    """The largest unit of which whole ones make a set of about the right size."""
    if split == "test" and settings.by != "auto":
        if settings.by != "utterance" and rows[group_column(settings.by, settings)].nunique() < 2:
            raise XferError(f"`split.by: {settings.by}` needs at least two {settings.by}s, and there is one at most.")
        return settings.by
    share = settings.shares[split]
    largest = max(share * SIZE_TOLERANCE, LARGEST_TEST_SHARE if split == "test" else 0)
    units = {"utterance": [], "recording": ["recording"]}.get(settings.by, ["speaker", "recording"])
    for unit in units:
        column = group_column(unit, settings)
        if unit == "recording" and rows[column].is_unique:
            continue
        held = rows[column].isin(_choose_groups(rows, column, share * total_seconds, settings.seed, True))
        if not held.all() and share / SIZE_TOLERANCE <= rows.loc[held, "duration"].sum() / total_seconds <= largest:
            return unit
    return "utterance"


def hold_out(rows: pd.DataFrame, split: str, unit: str, settings: Split) -> pd.Series:
    """The `split` column, with some of its empty places given to this split.

    `rows` is the ledger followed by the new utterances. One that has left the corpus has no duration.
    """
    column, places = group_column(unit, settings), rows["split"]
    # A test sentence says nothing about who belongs in validation.
    settled = rows[(places != "") & ((places != "test") | (split == "test"))].drop_duplicates(column)
    joining = (places == "") & rows[column].isin(settled.loc[settled["split"] == split, column])
    places = places.mask(joining, split)
    held = rows.loc[places == split, "duration"].sum()
    free = rows[(places == "") & ~rows[column].isin(settled[column])]
    wanted = settings.shares[split] * rows["duration"].sum() - held
    chosen = _choose_groups(free, column, wanted, settings.seed, at_least_one=not held)
    return places.mask((places == "") & rows[column].isin(chosen), split)


def loses_its_sentence(new: pd.DataFrame, settings: Split) -> pd.Series:
    """A sentence that is spoken in several splits goes to the one furthest below its share."""
    contested = new.groupby("sentence_key")["split"].transform("nunique") > 1
    shares = settings.shares
    kept = {split: new.loc[~contested & (new["split"] == split), "duration"].sum() for split in shares}
    claims: dict[str, dict[str, float]] = {}
    for sentence, split, seconds in new.loc[contested, ["sentence_key", "split", "duration"]].to_numpy():
        claim = claims.setdefault(sentence, {})
        claim[split] = claim.get(split, 0) + seconds
    winners = {}
    for sentence, claim in claims.items():
        winners[sentence] = winner = min(claim, key=lambda split: kept[split] / shares[split])
        kept[winner] += claim[winner]
    return contested & (new["split"] != new["sentence_key"].map(winners))
