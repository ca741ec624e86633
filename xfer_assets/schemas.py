"""Every table that xfer stores. Each states its grain, and is validated before it is published."""

import numpy as np
import pandas as pd
import pandera.pandas as pa

from xfer_assets.similarity.kinds import DIMENSIONS, KINDS
from xfer_assets.study.settings import SPLITS

CONTROL = "control:"
"""Before a source's name, it marks the baseline that took as many steps as that source's arm."""
UNITS = ("speaker", "recording", "utterance", "corpus")


class Table(pa.DataFrameModel):
    class Config:
        coerce = True
        strict = "filter"


class Utterances(Table):
    """One row for each utterance whose audio could be read."""

    utterance_id: str = pa.Field(unique=True, description="As the corpus names it.")
    recording_id: str = pa.Field(description="The session that the utterance is part of.")
    audio_id: str = pa.Field(unique=True, description="Hash of the source audio, and of any times in it.")
    speaker: str = pa.Field(description="Empty where the corpus does not say.")
    duration: float = pa.Field(gt=0, description="Seconds.")
    text: str = pa.Field(description="As written, in NFC.")
    corpus_split: str = pa.Field(description="The corpus's own split, or empty.")


class MeasuredUtterances(Utterances):
    """One row for each utterance whose audio could be read, with what the filters and checks go by."""

    audio: str = pa.Field(description="The source file, where it was when this was made.")
    start: float = pa.Field(ge=0, description="Seconds into the source.")
    level_db: float = pa.Field(le=0.1, description="Of the loudest 20 ms, below full scale.")
    clipped: float = pa.Field(ge=0, le=1, description="The share of samples at full scale.")
    snr_db: float = pa.Field(ge=0)
    overlap: float = pa.Field(ge=0, le=1, description="The share of it in which another speaker is annotated.")
    form: str = pa.Field(isin=("", "NFC", "NFD"), description="How the corpus encodes its accents.")


class Dropped(Table):
    """One row for each row of the corpus that is not used."""

    utterance_id: str
    text: str
    reason: str = pa.Field(str_length={"min_value": 1})


class Ledger(Table):
    """One row for each utterance ever placed, in the order in which volumes take them."""

    utterance_id: str
    audio_id: str = pa.Field(unique=True)
    speaker_key: str = pa.Field(description="Hashed, like the other keys, so that a ledger holds no transcripts.")
    recording_key: str
    sentence_key: str
    split: str = pa.Field(isin=SPLITS)
    test_unit: str = pa.Field(isin=UNITS, description="What is held out whole for testing.")
    validation_unit: str = pa.Field(isin=UNITS)


class SplitUtterances(Utterances):
    """One row for each utterance in use, in the order in which volumes take them."""

    split: str = pa.Field(isin=SPLITS)

    @pa.dataframe_check(error="train, validation and test each have an utterance")
    @classmethod
    def no_split_is_empty(cls, table: pd.DataFrame) -> bool:
        return set(table["split"]) == set(SPLITS)


class Losses(Table):
    """One row for each step of each trial of a training."""

    learning_rate: float = pa.Field(gt=0, description="With `epochs`, it names the trial.")
    epochs: int = pa.Field(ge=1)
    step: int = pa.Field(ge=1)
    loss: float = pa.Field(ge=0)


class History(Losses):
    """One row for each evaluation of each trial of a training. The loss is the mean since the last one."""

    epoch: int = pa.Field(ge=1)
    seconds: float = pa.Field(ge=0, description="Without validation.")
    validation_wer: float = pa.Field(ge=0)
    validation_cer: float = pa.Field(ge=0)
    capped_wer: float = pa.Field(ge=0, le=100, description="With no more errors in a clip than it has words.")
    state: str = pa.Field(isin=("ok", "blank", "diverged"))
    failed: bool = pa.Field(description="Its trial ended blank or diverged.")
    chosen: bool

    @pa.dataframe_check(error="the one chosen checkpoint has the lowest capped WER of the usable ones")
    @classmethod
    def best_is_chosen(cls, table: pd.DataFrame) -> bool:
        usable = table[(table["state"] == "ok") & ~table["failed"]]
        return list(usable.loc[usable["chosen"], "capped_wer"]) == [usable["capped_wer"].min()]


class Round(Table):
    """One row for each source in a round of halving, best first."""

    language: str = pa.Field(unique=True)
    share: float = pa.Field(gt=0, lt=1, description="Of the source's and the target's hours.")
    hours_heard: float = pa.Field(ge=0, description="Hours times epochs, in both stages.")
    validation_wer: float = pa.Field(ge=0, nullable=True, description="Null if the trial diverged or stayed blank.")
    validation_cer: float = pa.Field(ge=0, nullable=True)
    kept: bool


class Transcripts(Table):
    """One row for each validation and test clip of the target, as one model heard it."""

    audio_id: str = pa.Field(unique=True)
    hypothesis: str
    looped: bool = pa.Field(description="A repetition was taken out, or the length bound was reached.")


class Counts(Table):
    utterance_id: str
    speaker: str
    split: str = pa.Field(isin=SPLITS[1:])
    looped: bool
    words: int = pa.Field(ge=1, description="In the normalised reference.")
    word_errors: int = pa.Field(ge=0)
    characters: int = pa.Field(ge=1)
    character_errors: int = pa.Field(ge=0)
    raw_words: int = pa.Field(ge=1, description="In the reference as written, with case and punctuation.")
    raw_word_errors: int = pa.Field(ge=0)
    raw_characters: int = pa.Field(ge=1)
    raw_character_errors: int = pa.Field(ge=0)


class Scores(Counts):
    """One row for each validation and test utterance of the target, with one model's errors."""

    utterance_id: str = pa.Field(unique=True)
    reference: str
    hypothesis: str
    substitutions: int = pa.Field(ge=0)
    deletions: int = pa.Field(ge=0)
    insertions: int = pa.Field(ge=0)

    @pa.dataframe_check(error="word errors are substitutions, deletions and insertions")
    @classmethod
    def errors_add_up(cls, table: pd.DataFrame) -> pd.Series:
        return table["word_errors"] == table["substitutions"] + table["deletions"] + table["insertions"]


class Arm(Table):
    experiment: str
    target: str
    source: str = pa.Field(nullable=True, description="Null for the baseline; a chain is joined by '+'.")
    source_group: str = pa.Field(nullable=True, isin=("related", "unrelated"))
    source_hours: float = pa.Field(ge=0, description="For each stage; 0 for the baseline.")
    target_hours: float = pa.Field(ge=0, description="0 is zero-shot.")


class Evaluations(Counts, Arm):
    """One row for each arm, seed, and validation or test utterance."""

    seed: int
    model: str = pa.Field(description="The model's asset and fingerprint: its folder under `artifacts`.")


class Totals(Arm):
    """One row for each arm and seed, with its sums over the test set."""

    seed: int
    volumes: str = pa.Field(description="The source's and the target's, as the study asks for them.")
    scores: str = pa.Field(description="The artifact that has each utterance's errors.")
    test_set: str = pa.Field(description="A hash of its recordings and references.")
    test_utterances: int = pa.Field(ge=1)
    words: int = pa.Field(ge=1)
    word_errors: int = pa.Field(ge=0)
    characters: int = pa.Field(ge=1)
    character_errors: int = pa.Field(ge=0)


class Snapshots(Totals):
    """The totals of each time that a study's results changed."""

    snapshot: int = pa.Field(ge=1)
    recorded_at: str


class ScoreHistory(Table):
    """One row for each snapshot and arm, over its seeds."""

    snapshot: int = pa.Field(ge=1)
    recorded_at: str
    experiment: str
    target: str
    source: str = pa.Field(nullable=True)
    volumes: str
    target_hours: float = pa.Field(ge=0)
    seeds: int = pa.Field(ge=1)
    test_set: str
    test_utterances: int = pa.Field(ge=1)
    wer: float = pa.Field(ge=0)
    cer: float = pa.Field(ge=0)
    wer_change: float = pa.Field(nullable=True, description="Since the last snapshot with the same test set.")


class Rates(Arm):
    wer: float = pa.Field(ge=0, description="Per cent, on the test set. It can exceed 100.")
    cer: float = pa.Field(ge=0)
    validation_wer: float = pa.Field(ge=0)
    validation_cer: float = pa.Field(ge=0)


class Results(Rates):
    """One row for each arm and seed."""

    seed: int
    model: str
    raw_wer: float = pa.Field(ge=0)
    raw_cer: float = pa.Field(ge=0)
    test_utterances: int = pa.Field(ge=1)
    looped_utterances: int = pa.Field(ge=0)


class Leaderboard(Rates):
    """One row for each arm, averaged over seeds."""

    seeds: int = pa.Field(ge=1)
    place: int = pa.Field(ge=1, description="By validation WER, within an experiment and target volume.")
    best_model: str = pa.Field(description="Of the seed with the lowest validation WER.")


class Gains(Arm):
    """One row for each arm that has a source."""

    wer_gain: float = pa.Field(description="The baseline's test WER less this arm's, in points.")
    cer_gain: float


class WerByVolume(Table):
    """One row for each experiment, source and target volume, over source volumes and seeds."""

    experiment: str
    target: str
    source: str = pa.Field(nullable=True)
    source_group: str = pa.Field(nullable=True)
    target_hours: float = pa.Field(ge=0)
    models: int = pa.Field(ge=1)
    wer: float = pa.Field(ge=0)
    lowest_wer: float = pa.Field(ge=0)
    highest_wer: float = pa.Field(ge=0)


class WerBySource(Arm):
    """One row for each arm at its experiment's largest target volume."""

    zero_shot_wer: float = pa.Field(nullable=True)
    zero_shot_cer: float = pa.Field(nullable=True)
    wer: float = pa.Field(ge=0)
    cer: float = pa.Field(ge=0)
    wer_reduction: float = pa.Field(nullable=True, le=100, description="Per cent of the baseline's WER.")
    cer_reduction: float = pa.Field(nullable=True, le=100)


class SpeakerErrors(Arm):
    """One row for each arm and test speaker, over its seeds."""

    speaker: str
    utterances: int = pa.Field(ge=1)
    words: int = pa.Field(ge=1)
    wer: float = pa.Field(ge=0)
    cer: float = pa.Field(ge=0)


class Intervals(Arm):
    """One row for each arm."""

    low: float = pa.Field(nullable=True, description="Of the 95% interval. Null where the test set is too small.")
    high: float = pa.Field(nullable=True)


class Comparisons(Intervals):
    """One row for each comparison of an arm, or a group of arms, with a rival at the same target volume."""

    source_hours: float = pa.Field(nullable=True, description="Null for a group.")
    comparison: str
    headline: bool = pa.Field(description="Validation chose this source.")
    gain: float = pa.Field(description="The points of corpus WER by which it is below its rival.")
    p_difference: float = pa.Field(ge=0, le=1)
    p_difference_holm: float = pa.Field(ge=0, le=1)
    p_equivalence: float = pa.Field(ge=0, le=1)
    p_equivalence_holm: float = pa.Field(ge=0, le=1)
    verdict: str = pa.Field(isin=("better", "worse", "equivalent", "inconclusive"))
    detectable_gain: float = pa.Field(nullable=True, description="With 80% power, before Holm's correction.")
    test_set_detectable_gain: float = pa.Field(nullable=True, description="The same, with unlimited seeds.")
    resampled: str = pa.Field(isin=("speakers", "utterances"))
    speakers: int = pa.Field(ge=0)
    seeds: int = pa.Field(ge=1)
    bound: float = pa.Field(gt=0)
    n: int = pa.Field(ge=1, description="Utterances. From here on, the columns are the relatedness paper's.")
    median_difference: float = pa.Field(description="Negative where it is below its rival.")
    rank_biserial: float = pa.Field(ge=-1, le=1)
    p_wilcoxon: float = pa.Field(ge=0, le=1)
    p_tost: float = pa.Field(ge=0, le=1)
    paper_label: str


class ByMeasure(Table):
    experiment: str
    target: str
    source_hours: float = pa.Field(nullable=True, description="Null where each source gave all that it has.")
    target_hours: float
    measure: str


class Correlations(ByMeasure):
    """One row for each similarity measure, error rate and pair of volumes."""

    metric: str = pa.Field(isin=("wer", "cer"))
    n: int = pa.Field(ge=3, description="Sources that have the measure.")
    rho: float = pa.Field(ge=-1.000001, le=1.000001, description="Negative where closer sources have fewer errors.")
    p: float = pa.Field(gt=0, le=1)
    p_holm: float = pa.Field(gt=0, le=1, description="Corrected over the measures.")
    exact: bool = pa.Field(description="Whether p counts every order, or a sample of them.")


class Advice(ByMeasure):
    """One row for each similarity measure and pair of volumes."""

    first_choice: str
    best_source: str
    wer_lost: float = pa.Field(ge=0, description="Points of test WER, against the best source.")
    wer_lost_by_chance: float = pa.Field(ge=0)


class SpeechSample(Table):
    """One row for each sampled clip, or piece of a long recording, in the order of sampling."""

    utterance_id: str
    start: float = pa.Field(ge=0, description="Seconds into the recording.")
    duration: float = pa.Field(gt=0)
    audio_id: str = pa.Field(unique=True)
    voice: str = pa.Field(description="The speaker or, failing that, the recording.")


class Sentences(Table):
    """One row for each sampled sentence."""

    text: str = pa.Field(unique=True)


def _are_finite_vectors(vectors: pd.Series) -> bool:
    return vectors.map(len).nunique() <= 1 and all(np.isfinite(vector).all() for vector in vectors)


class Embeddings(SpeechSample):
    """One row for each sampled clip, with a column of vectors for each layer."""

    vectors: object = pa.Field(alias=r"layer_\d+|log_posterior", regex=True)

    @pa.check(r"layer_\d+|log_posterior", error="vectors are finite and equally long")
    @classmethod
    def are_vectors(cls, column: pd.Series) -> bool:
        return _are_finite_vectors(column)


class SentenceEmbeddings(Sentences):
    """One row for each sampled sentence."""

    embedding: object

    @pa.check("embedding", error="vectors are finite and equally long")
    @classmethod
    def are_vectors(cls, column: pd.Series) -> bool:
        return _are_finite_vectors(column)


class Features(Table):
    """One row for each feature that is attested for a language."""

    dimension: str = pa.Field(isin=(*DIMENSIONS, "lineage", "location"))
    feature: str
    value: str = pa.Field(description="0 is absent and 1 present; anything else is a category or a coordinate.")
    origin: str = pa.Field(description="The code under which the database has it.")


class Posteriors(Table):
    """One row for each language that an identifier knows, likeliest first."""

    code: str = pa.Field(unique=True, description="ISO 639-3.")
    posterior: float = pa.Field(ge=0, le=1.001, description="The mean over the target's sampled clips.")
    selected: str = pa.Field(nullable=True, isin=("top", "bottom"))


class Similarities(Table):
    """One row for each measure and ordered pair of languages."""

    reference: str
    language: str
    measure: str = pa.Field(description="The kind, then any encoder and layer.")
    kind: str = pa.Field(isin=KINDS)
    encoder: str = pa.Field(nullable=True)
    layer: pd.Int64Dtype = pa.Field(nullable=True, ge=0)
    score: float = pa.Field(nullable=True, description="Null where the two have nothing to compare.")
    support: int = pa.Field(ge=0, description="Shared features, or the clips or sentences of the smaller sample.")
    low: float = pa.Field(nullable=True, description="Of the 95% interval over resampled speakers.")
    high: float = pa.Field(nullable=True)
    chance_first: float = pa.Field(nullable=True, ge=0, le=1, description="Of being closest to the reference.")

    @pa.dataframe_check(error="each pair has one score on each measure")
    @classmethod
    def pairs_are_unique(cls, table: pd.DataFrame) -> pd.Series:
        return ~table.duplicated(["reference", "language", "measure"])


class Standings(Table):
    """One row for each candidate and each measure that the ranking uses."""

    language: str
    evidence: str = pa.Field(description="The entry of `rank_by` that the measure belongs to.")
    measure: str
    score: float = pa.Field(nullable=True)
    place: float = pa.Field(nullable=True, ge=1)
    of: int = pa.Field(ge=0, description="The candidates that have this measure.")
    points: float = pa.Field(ge=0, le=1)


class Ranking(Table):
    """One row for each candidate, best first."""

    place: int = pa.Field(unique=True, ge=1)
    language: str = pa.Field(unique=True)
    score: float = pa.Field(ge=0, le=1, description="Its points: 1 if it beats every rival on every measure.")
    measures: int = pa.Field(ge=0, description="How many of the ranking's measures it has.")
    why: str = pa.Field(description="Its place on each measure, out of those that have it.")
