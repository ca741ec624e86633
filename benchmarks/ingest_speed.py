"""Time bringing a corpus to 16 kHz mono on disk, beside Hugging Face datasets and Lhotse, each on every core.

xfer also hashes each file and measures each clip. With --sessions, the clips are first joined into long WAV files, as a
field recorder makes them. With --synthetic, xfer alone reads that many hours of tones, at 700 clips an hour, and then
again after 1% more were added.
"""

import csv
import math
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import click
import numpy as np
import soundfile
import soxr
from measuring import CORES, apart, in_turn, rounds_option, show, timed

from xfer_assets.corpus.formats import read_corpus
from xfer_assets.steps.data import CorpusStep
from xfer_assets.store import Store
from xfer_assets.study.reading import Reading

CLIPS_IN_HOUR, SYNTHETIC_RATE = 700, 22_050
CLIPS_IN_SESSION, SESSION_RATE = 50, 48_000


def ours(corpus: Path, home: Path) -> dict:
    (store := Store(home)).create()
    step = CorpusStep(None, None, "und", corpus, Reading())
    return timed(lambda: step.work({}, store).build(home))[1]


def datasets(corpus: Path, output: Path) -> dict:
    from datasets import Audio, Dataset

    def decoded(row: dict) -> dict:
        sound = row["audio"].get_samples_played_in_range(row["start"], None if math.isinf(row["end"]) else row["end"])
        return {"samples": (sound.data.mean(dim=0).numpy() * 2**15).astype(np.int16)}

    def ingest() -> None:
        rows = [{"audio": str(each.audio), "start": each.start, "end": each.end} for each in read_corpus(corpus)]
        table = Dataset.from_list(rows).cast_column("audio", Audio(sampling_rate=16_000))
        table.map(decoded, remove_columns="audio", num_proc=CORES, cache_file_name=str(output / "clips.arrow"))

    return timed(ingest)[1]


def lhotse(corpus: Path, output: Path) -> dict:
    from lhotse import CutSet, MonoCut, Recording

    def ingest() -> None:
        recording_of = cache(Recording.from_file)
        cuts = CutSet.from_cuts(
            MonoCut(str(at), each.start, min(each.end, whole.duration) - each.start, 0, recording=whole)
            for at, each in enumerate(read_corpus(corpus))
            for whole in [recording_of(each.audio)]
        ).resample(16_000)
        with ThreadPoolExecutor(CORES) as pool:
            list(cuts.save_audios(output, "wav", "PCM_16", num_jobs=CORES, executor=pool, progress_bar=False))

    return timed(ingest)[1]


def join_into_sessions(corpus: Path, folder: Path) -> Path:
    """A second's pause follows each clip."""
    entries, rows = list(read_corpus(corpus)), [("id", "file_name", "start", "end", "transcription")]
    for first in range(0, len(entries), CLIPS_IN_SESSION):
        with soundfile.SoundFile(folder / f"{first}.wav", "w", SESSION_RATE, 1) as session:
            for entry in entries[first : first + CLIPS_IN_SESSION]:
                start = session.frames / SESSION_RATE
                session.write(soxr.resample(*soundfile.read(entry.audio), SESSION_RATE))
                rows.append((entry.utterance_id, f"{first}.wav", start, session.frames / SESSION_RATE, entry.text))
                session.write(np.zeros(SESSION_RATE))
    with (folder / "metadata.csv").open("w", encoding="utf-8", newline="") as table:
        csv.writer(table).writerows(rows)
    return folder


def afresh(contender: Callable[[Path, Path], dict], corpus: Path) -> dict:
    with tempfile.TemporaryDirectory() as output:
        return contender(corpus, Path(output))


def add_tones(corpus: Path, numbers: range) -> None:
    time = np.arange(round(SYNTHETIC_RATE * 3600 / CLIPS_IN_HOUR))
    tone = (8000 * np.sin(time / 7) * np.sin(time / 3000)).astype(np.int16)
    with (corpus / "metadata.csv").open("a") as table:
        table.write("" if table.tell() else "file_name,transcription,speaker_id\n")
        for number in numbers:
            soundfile.write(corpus / f"{number}.wav", np.roll(tone, number), SYNTHETIC_RATE)
            table.write(f"{number}.wav,the synthetic sentence numbered {number},s{number % 300}\n")


@click.command(help=__doc__)
@click.argument("corpora", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--synthetic", "volumes", type=int, multiple=True, metavar="HOURS")
@click.option("--sessions", is_flag=True)
@rounds_option
def main(corpora: tuple[Path, ...], volumes: tuple[int, ...], sessions: bool, rounds: int) -> None:
    contenders = {"xfer": ours, "datasets": datasets, "lhotse": lhotse}
    for corpus in corpora:
        with tempfile.TemporaryDirectory() as folder:
            source = join_into_sessions(corpus, Path(folder)) if sessions else corpus
            show(corpus.name, in_turn({name: (afresh, each, source) for name, each in contenders.items()}, rounds))
    for hours in volumes:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as home:
            add_tones(Path(folder), range(count := hours * CLIPS_IN_HOUR))
            first = apart(ours, Path(folder), Path(home))
            add_tones(Path(folder), range(count, count + count // 100))
            show(f"{hours} h of synthetic clips", {"xfer": first, "1% more": apart(ours, Path(folder), Path(home))})


if __name__ == "__main__":
    main()
