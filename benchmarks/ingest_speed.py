"""Time bringing a corpus to 16 kHz mono on disk, beside Hugging Face datasets and Lhotse, each on every core.

xfer also hashes each file and measures each clip. With --synthetic, it alone reads that many hours of tones, at 700
clips an hour, and then again after 1% more were added.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import numpy as np
import soundfile
from measuring import CORES, apart, show, timed

from xfer_assets.corpus.formats import read_corpus
from xfer_assets.steps.data import CorpusStep
from xfer_assets.store import Store
from xfer_assets.study.reading import Reading

CLIPS_IN_HOUR, SYNTHETIC_RATE = 700, 22_050


def ours(corpus: Path, home: Path) -> dict:
    (store := Store(home)).create()
    step = CorpusStep(None, None, "und", corpus, Reading())
    return timed(lambda: step.work({}, store).build(home))[1]


def datasets(corpus: Path, output: Path) -> dict:
    from datasets import Audio, Dataset

    def decoded(row: dict) -> dict:
        return {"samples": (row["audio"].get_all_samples().data.mean(dim=0).numpy() * 2**15).astype(np.int16)}

    def ingest() -> None:
        table = Dataset.from_dict({"audio": [str(entry.audio) for entry in read_corpus(corpus)]})
        table = table.cast_column("audio", Audio(sampling_rate=16_000))
        table.map(decoded, remove_columns="audio", num_proc=CORES, cache_file_name=str(output / "clips.arrow"))

    return timed(ingest)[1]


def lhotse(corpus: Path, output: Path) -> dict:
    from lhotse import CutSet, Recording, RecordingSet

    def ingest() -> None:
        recordings = RecordingSet.from_recordings(Recording.from_file(entry.audio) for entry in read_corpus(corpus))
        cuts = CutSet.from_manifests(recordings).resample(16_000)
        with ThreadPoolExecutor(CORES) as pool:
            list(cuts.save_audios(output, "wav", "PCM_16", num_jobs=CORES, executor=pool, progress_bar=False))

    return timed(ingest)[1]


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
def main(corpora: tuple[Path, ...], volumes: tuple[int, ...]) -> None:
    for corpus in corpora:
        results = {}
        for name, contender in {"xfer": ours, "datasets": datasets, "lhotse": lhotse}.items():
            with tempfile.TemporaryDirectory() as output:
                results[name] = apart(contender, corpus, Path(output))
        show(corpus.name, results)
    for hours in volumes:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as home:
            add_tones(Path(folder), range(count := hours * CLIPS_IN_HOUR))
            first = apart(ours, Path(folder), Path(home))
            add_tones(Path(folder), range(count, count + count // 100))
            show(f"{hours} h of synthetic clips", {"xfer": first, "1% more": apart(ours, Path(folder), Path(home))})


if __name__ == "__main__":
    main()
