"""From the study file and the corpora to splits."""

import json
from abc import abstractmethod
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path

import pandas as pd
from filelock import FileLock

from xfer_assets import schemas
from xfer_assets.asr.recogniser import Clip
from xfer_assets.corpus import splits
from xfer_assets.corpus.checks import CHECKS, find_offences
from xfer_assets.corpus.entries import Entry
from xfer_assets.corpus.formats import read_corpus
from xfer_assets.corpus.hub import HubCorpus
from xfer_assets.corpus.ingest import hours_in, ingest, require_mostly_usable, summarise
from xfer_assets.corpus.ledger import extend_ledger
from xfer_assets.corpus.listing import CONTENT, list_content
from xfer_assets.digests import digest, file_digest
from xfer_assets.errors import Infeasible, XferError
from xfer_assets.parquet import read_table, write_table
from xfer_assets.steps.step import Inputs, NotReady, Step, Work, table_of
from xfer_assets.store import Artifact, Json, Store
from xfer_assets.study.fields import Hours
from xfer_assets.study.reading import Filters, Reading
from xfer_assets.study.settings import SPLITS, Split


def content_of(table: pd.DataFrame, *columns: str) -> str:
    return digest([table[column].tolist() for column in columns])


class Selection:
    """Some of a split's utterances. Hundreds of steps share one, so its hashes are found once."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table, self.content = table, cache(partial(content_of, table))

    @cached_property
    def hours(self) -> float:
        return hours_in(self.table)

    @cached_property
    def by_audio(self) -> "Selection":
        return Selection(self.table.sort_values("audio_id"))


@lru_cache(maxsize=256)
def _select(split: Artifact, wanted: tuple[str, ...] | Hours) -> Selection:
    table = table_of(split, "utterances")
    return Selection(table[table["split"].isin(wanted)] if isinstance(wanted, tuple) else splits.volume(table, wanted))


def clips_of(utterances: pd.DataFrame, store: Store) -> list[Clip]:
    rows = utterances.reindex(columns=["audio_id", "duration", "text"], fill_value="").to_numpy()
    return [Clip(store.audio.path(audio_id), duration, text) for audio_id, duration, text in rows]


@dataclass(frozen=True)
class StudyStep(Step):
    """The study's settings, with every default filled in."""

    settings_json: str
    kind, area = "study", "data"
    # Each step carries its own settings. This one only gives the graph a single, unpartitioned root.
    is_input = False

    @property
    def settings(self) -> Json:
        return json.loads(self.settings_json)

    def work(self, inputs: Inputs, store: Store) -> Work:
        def build(folder: Path) -> Json:
            (folder / "study.json").write_text(self.settings_json, encoding="utf-8")
            return {"settings": self.settings}

        return Work({"settings": digest(self.settings_json)}, build)


@dataclass(frozen=True)
class CorpusStep(Step):
    """A language's utterances, with audio at 16 kHz mono. Rows without readable audio are in `dropped`."""

    study: StudyStep
    language: str
    origin: Path | HubCorpus | None
    reading: Reading
    kind, area, table, version = "corpus", "data", ("utterances", schemas.MeasuredUtterances), 2

    @property
    def parents(self) -> tuple[Step, ...]:
        return (self.study,)

    def entries(self, store: Store) -> list[Entry]:
        if self.origin is None:
            raise XferError(f"An experiment uses '{self.language}', so `languages.{self.language}` needs a `corpus`.")
        if isinstance(self.origin, Path):
            return read_corpus(self.origin, self.reading)
        if (entries := self.origin.read(store.hub_notes, self.reading)) is None:
            raise NotReady("is not on this machine yet")
        return entries

    def listing(self, store: Store) -> pd.DataFrame:
        return list_content(self.entries(store), store.digest_cache, self.reading)

    def prepare(self, inputs: Inputs, store: Store) -> None:
        if isinstance(self.origin, HubCorpus):
            self.origin.fetch(store.hub_notes)

    def work(self, inputs: Inputs, store: Store) -> Work:
        listing = self.listing(store)

        def build(folder: Path) -> Json:
            utterances, dropped = ingest(listing, store.audio)
            # The language's own limit applies once it has been filtered too.
            require_mostly_usable(len(utterances), dropped, Filters(max_rejected=1))
            write_table(utterances, schemas.MeasuredUtterances, folder / "utterances.parquet")
            write_table(dropped, schemas.Dropped, folder / "dropped.parquet")
            return summarise(utterances, dropped)

        return Work({"corpus": content_of(listing, *CONTENT)}, build)


@dataclass(frozen=True)
class Speech(Step):
    """What a model can be trained on: a split, or a choice of one that is known only later."""

    @abstractmethod
    def resolve(self, inputs: Inputs) -> "SplitStep": ...

    @property
    @abstractmethod
    def possible_splits(self) -> "tuple[SplitStep, ...]": ...


@dataclass(frozen=True)
class SplitStep(Speech):
    """A language's train, validation and test utterances. Every other row is in `dropped`, with its reason."""

    study_name: str
    corpus: CorpusStep
    filters: Filters
    settings: Split
    kind, area, table = "split", "data", ("utterances", schemas.SplitUtterances)
    checks = CHECKS

    @property
    def parents(self) -> tuple[Step, ...]:
        return (self.corpus,)

    @property
    def language(self) -> str:
        return self.corpus.language

    def resolve(self, inputs: Inputs) -> "SplitStep":
        return self

    @property
    def possible_splits(self) -> "tuple[SplitStep, ...]":
        return (self,)

    def _ledger_path(self, store: Store) -> Path:
        return store.ledger_path(self.study_name, self.language, self.settings.model_dump())

    def _eligible(self, inputs: Inputs) -> tuple[pd.DataFrame, pd.DataFrame]:
        return splits.eligible(
            table_of(inputs[self.corpus], "utterances"),
            table_of(inputs[self.corpus], "dropped"),
            self.filters,
            self.settings,
        )

    def prepare(self, inputs: Inputs, store: Store) -> None:
        path, (utterances, _) = self._ledger_path(store), self._eligible(inputs)
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.stem}.lock")):
            old = read_table(path) if path.exists() else None
            ledger = extend_ledger(old, utterances, self.settings)
            # A ledger is for good, so one that leaves a split empty is not kept.
            splits.apply_ledger(ledger, utterances, self.settings)
            if old is None or not ledger.equals(old):
                write_table(ledger, schemas.Ledger, path)

    def work(self, inputs: Inputs, store: Store) -> Work:
        path = self._ledger_path(store)
        if not path.exists():
            raise NotReady("has no ledger yet")

        def build(folder: Path) -> Json:
            utterances, filtered = self._eligible(inputs)
            kept, withheld = splits.apply_ledger(read_table(path), utterances, self.settings)
            dropped = pd.concat([filtered, withheld], ignore_index=True)
            write_table(kept, schemas.SplitUtterances, folder / "utterances.parquet")
            write_table(dropped, schemas.Dropped, folder / "dropped.parquet")
            return {
                **summarise(kept, dropped),
                **{f"{split}_hours": hours_in(kept[kept["split"] == split]) for split in SPLITS},
                "coverage": splits.describe(kept),
                "offences": find_offences(utterances, dropped, kept),
            }

        recipe = {
            "corpus": inputs[self.corpus].fingerprint,
            "filters": self.filters.model_dump(),
            "split": self.settings.model_dump(),
            "ledger": file_digest(path),
        }
        return Work(recipe, build)

    def select(self, inputs: Inputs, wanted: tuple[str, ...] | Hours) -> Selection:
        """These splits, or a volume of the training split."""
        try:
            return _select(inputs[self], wanted)
        except XferError as error:
            raise Infeasible(f"For {self.language}, {error}") from error

    def utterances(self, inputs: Inputs, *names: str) -> pd.DataFrame:
        return self.select(inputs, names).table
