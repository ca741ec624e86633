"""Parquet corpora on the Hugging Face hub. Shards are fetched, in a fixed order, until they hold the hours wanted."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from xfer_assets.corpus.entries import Entry, split_in
from xfer_assets.corpus.media import seconds_in_header
from xfer_assets.corpus.readers.parquet import TRANSCRIPTS, is_labelled_shard, read_shards, sounds_in
from xfer_assets.digests import digest
from xfer_assets.errors import XferError, suggest
from xfer_assets.store import Json, read_json, write_json
from xfer_assets.study.reading import HUB, WHISPER_SECONDS, Reading


def _patterns(configuration: Json) -> list[str]:
    def listed(value: Any) -> list[Any]:
        return value if isinstance(value, list) else [value]

    parts = listed(configuration.get("data_files", f"{configuration.get('data_dir', '.')}/*"))
    return [
        path.removeprefix("./").replace("**/", "*")
        for part in parts
        for path in listed(part["path"] if isinstance(part, dict) else part)
    ]


class HubCorpus(NamedTuple):
    address: str
    hours: float
    whole_held_out_splits: bool
    """The corpus's own validation and test shards are all wanted, and the hours are for its training shards."""

    @property
    def _parts(self) -> tuple[str, str | None, str]:
        owner, name, *rest = self.address.removeprefix(HUB).split("/")
        name, _, revision = name.partition("@")
        return f"{owner}/{name}", revision or None, "/".join(rest)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

        repository = self._parts[0]
        login = "give your token with `hf auth login` or in HF_TOKEN"
        try:
            yield
        except GatedRepoError as error:
            raise XferError(
                f"{repository} is gated. Accept its terms on its Hugging Face page, and {login}."
            ) from error
        except RepositoryNotFoundError as error:
            raise XferError(f"There is no data set {repository}. If it is private, {login}.") from error
        # The hub's client lets through the errors of whichever HTTP library it is built on.
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise XferError(f"Cannot download {self.address} ({cause}). Run again to go on from there.") from error

    def _list(self) -> Json:
        from huggingface_hub import HfApi

        repository, revision, wanted = self._parts
        with self._asking():
            info = HfApi().dataset_info(repository, revision=revision)
            files = HfApi().list_repo_files(repository, repo_type="dataset", revision=info.sha)
        configurations = {
            each["config_name"]: _patterns(each) for each in (info.card_data or Json()).get("configs") or []
        }
        if not wanted and len(configurations) > 1:
            raise XferError(
                f"{repository} has several configurations. Add one to the address: {', '.join(configurations)}."
            )
        patterns = configurations.get(wanted) or [wanted, f"{wanted}/*".removeprefix("/")]
        shards = [name for name in files if is_labelled_shard(name) and any(fnmatch(name, each) for each in patterns)]
        if not shards:
            hint = suggest(wanted, configurations) if configurations else "Download it, and give its folder."
            raise XferError(f"{self.address} has no Parquet files with transcripts. {hint}")
        tables = [name for name in files if name.endswith(TRANSCRIPTS)]
        # Shards are often sorted by speaker or by split, so the first few would be a poor sample.
        return {"commit": info.sha, "shards": sorted(shards, key=digest), "tables": tables, "seconds": {}}

    def _note(self, notes: Path) -> Path:
        return notes / f"{digest(self.address)}.json"

    def _wanted(self, note: Json) -> Iterator[list[str]]:
        """Each shard, with its table of transcripts. The caller has measured one before it asks for the next."""
        seconds = 0.0
        for shard in note["shards"]:
            is_held_out = self.whole_held_out_splits and split_in(shard) in ("validation", "test")
            if is_held_out or seconds < self.hours * 3600:
                table = str(PurePosixPath(shard).parent.parent / TRANSCRIPTS)
                yield [shard, *([table] if table in note["tables"] else [])]
                seconds += 0 if is_held_out else note["seconds"].get(shard, math.inf)

    def _on_disk(self, note: Json, name: str) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        found = try_to_load_from_cache(self._parts[0], name, revision=note["commit"], repo_type="dataset")
        return Path(found) if isinstance(found, str) else None

    def fetch(self, notes: Path) -> None:
        """The commit that is first seen is kept to, so results do not shift with the hub."""
        from huggingface_hub import hf_hub_download

        note = read_json(self._note(notes)) or self._list()
        for shard, *tables in self._wanted(note):
            for name in (shard, *tables):
                if not self._on_disk(note, name):
                    with self._asking():
                        hf_hub_download(self._parts[0], name, repo_type="dataset", revision=note["commit"])
            if shard not in note["seconds"] and (path := self._on_disk(note, shard)):
                lengths = (seconds_in_header(io.BytesIO(sound)) for sound in sounds_in(path))
                note["seconds"][shard] = sum(length for length in lengths if length <= WHISPER_SECONDS)
                write_json(self._note(notes), note)

    def read(self, notes: Path, reading: Reading) -> list[Entry] | None:
        """None until all that is wanted has been fetched. The network is not used."""
        if not (note := read_json(self._note(notes))):
            return None
        shards = {}
        for shard, *tables in self._wanted(note):
            paths = [self._on_disk(note, name) for name in (shard, *tables)]
            if not paths[0] or not all(paths) or shard not in note["seconds"]:
                return None
            shards[shard] = paths[0]
        name, path = next(iter(shards.items()))
        return read_shards(list(shards.values()), path.parents[name.count("/")], reading)
