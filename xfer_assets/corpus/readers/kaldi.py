"""A Kaldi data folder, or one for each split."""

from pathlib import Path

from xfer_assets.corpus.entries import Entry, split_in
from xfer_assets.corpus.files import Folder
from xfer_assets.corpus.tables import MAX_TABLE_MEGABYTES, seconds
from xfer_assets.errors import XferError
from xfer_assets.study.reading import Reading
from xfer_assets.text_files import read_text

LAYOUT = "a Kaldi data folder, with wav.scp and text"


def _keyed(path: Path) -> dict[str, str]:
    values = {}
    for line in read_text(path, MAX_TABLE_MEGABYTES).split("\n"):
        if parts := line.split(maxsplit=1):
            if parts[0] in values:
                raise XferError(f"{path} has the id '{parts[0]}' more than once.")
            values[parts[0]] = "".join(parts[1:]).strip()
    return values


def _read_folder(data: Path, folder: Folder, split: str) -> list[Entry]:
    recordings, texts, entries = _keyed(data / "wav.scp"), _keyed(data / "text"), []
    speakers, segments = (_keyed(data / name) if (data / name).exists() else None for name in ("utt2spk", "segments"))
    for name in texts | (recordings if segments is None else segments):
        segment = segments[name].split() if segments and name in segments else ["" if segments else name, "0", "-1"]
        recording, start, end, *_ = *segment, "", "", ""
        listed, speaker = recordings.get(recording, ""), (speakers or {}).get(name, "")
        # Kaldi would run it. Here it is only ever text.
        reason = "audio_is_a_command" if listed.endswith("|") else "" if listed else "missing_audio"
        where = f"{data / 'segments'}, {name}"
        entry = Entry(
            f"{data.name}/{name}" if split else name,
            data if reason else folder.audio_listed(listed, data / "wav.scp", from_above=True),
            texts.get(name, ""),
            # Kaldi's way to say that the speaker is unknown.
            "" if speaker == name else speaker,
            recording,
            split,
            seconds(start, where),
            float("inf") if end == "-1" else seconds(end, where),
            reason=reason,
        )
        entries.append(entry)
    return entries


def read(folder: Folder, reading: Reading) -> list[Entry] | None:
    if (folder.root / "wav.scp").exists() and (not folder.file or folder.file.name == "wav.scp"):
        return _read_folder(folder.root, folder, "")
    splits = [data for data in folder.split_folders if (data / "wav.scp").exists()]
    return [entry for data in splits for entry in _read_folder(data, folder, split_in(data.name))] if splits else None
