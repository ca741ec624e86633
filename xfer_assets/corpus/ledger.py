"""The ledger remembers each utterance's split and its place in the order of volumes. It only grows."""

import pandas as pd

from xfer_assets.corpus.holdout import choose_unit, hold_out, loses_its_sentence, seeded_order
from xfer_assets.corpus.text import normalise
from xfer_assets.digests import digest
from xfer_assets.errors import XferError
from xfer_assets.study.settings import Split

KEYS = ["utterance_id", "audio_id", "speaker_key", "recording_key", "sentence_key"]
COLUMNS = [*KEYS, "split", "test_unit", "validation_unit"]
KEY_LENGTH = 16


def _with_keys(utterances: pd.DataFrame) -> pd.DataFrame:
    def key(value: str) -> str:
        return value and digest(value)[:KEY_LENGTH]

    return utterances.assign(
        speaker_key=utterances["speaker"].map(key),
        recording_key=utterances["recording_id"].map(key),
        sentence_key=utterances["text"].map(normalise).map(key),
    )


def _positions(ledger: pd.DataFrame, utterances: pd.DataFrame) -> pd.Series:
    """Each utterance's ledger row, or -1. Its audio finds it if renamed, its name and text if re-encoded."""
    by_audio = dict(zip(ledger["audio_id"], ledger.index, strict=True))
    absent = ledger[~ledger["audio_id"].isin(utterances["audio_id"])]
    by_name = dict(zip(zip(absent["utterance_id"], absent["sentence_key"], strict=True), absent.index, strict=True))
    keys = utterances[["audio_id", "utterance_id", "sentence_key"]].to_numpy()
    found = [by_audio.get(audio_id, by_name.get((name, sentence), -1)) for audio_id, name, sentence in keys]
    return pd.Series(found, index=utterances.index, dtype=int)


def _follow_corpus(rows: pd.DataFrame) -> tuple[pd.Series, str]:
    """The corpus's own labels, and the validation unit: a corpus may leave validation to us."""
    labels = rows["corpus_split"]
    if not {"train", "test"} <= set(labels):
        raise XferError("`split.by: corpus` needs a corpus that marks its own train and test utterances.")
    if "validation" in set(labels):
        return labels.mask(labels == "", rows["split"]), "corpus"
    ours_to_decide = (labels == "") | ((labels == "train") & (rows["split"] != "test"))
    return labels.mask(ours_to_decide, rows["split"]), "utterance"


def extend_ledger(ledger: pd.DataFrame | None, utterances: pd.DataFrame, settings: Split) -> pd.DataFrame:
    """The ledger with the utterances that it lacks added at its end."""
    old = pd.DataFrame(columns=COLUMNS) if ledger is None else ledger.reset_index(drop=True)
    old = old.assign(duration=0.0, corpus_split="")
    present = _with_keys(utterances)[[*KEYS, "duration", "corpus_split"]]
    positions = _positions(old, present)
    for column in present.columns:
        old.loc[positions[positions >= 0], column] = present.loc[positions >= 0, column].to_numpy()
    new = present[positions < 0].set_index("audio_id", drop=False)
    new = new.sort_index(key=lambda keys: seeded_order(keys, settings.seed)).assign(split="")
    rows = pd.concat([part for part in (old, new) if len(part)], ignore_index=True)

    units = {split: old[f"{split}_unit"].iloc[0] for split in ("test", "validation") if len(old)}
    if settings.by == "corpus":
        rows["split"], validation_unit = _follow_corpus(rows)
        units = {"test": "corpus", "validation": validation_unit}
    for split in ("test", "validation"):
        if split not in units:
            units[split] = choose_unit(rows[rows["split"] == ""], split, rows["duration"].sum(), settings)
        if units[split] != "corpus":
            rows["split"] = hold_out(rows, split, units[split], settings)
    rows["split"] = rows["split"].replace("", "train")

    added = rows.iloc[len(old) :]
    if not settings.shared_sentences:
        # The first row to use a sentence keeps it, so the losers go last.
        added = added.loc[loses_its_sentence(added, settings).sort_values(kind="stable").index]
    rows = rows.loc[[*range(len(old)), *added.index]].reset_index(drop=True)
    return rows.assign(test_unit=units["test"], validation_unit=units["validation"])[COLUMNS]
