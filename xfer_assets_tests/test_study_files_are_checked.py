import pytest

from xfer_assets.errors import XferError
from xfer_assets.study.loading import load_study

MINIMAL = "name: trial\ntarget: kin\nlanguages:\n  kin: {corpus: speech/kin}\n  swh: {corpus: speech/swh}\n"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "study.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_study(tmp_path / "study.yaml")

    return load


def test_three_keys_make_a_plain_fine_tuning(load, tmp_path):
    study = load(MINIMAL)
    assert study.languages["kin"].corpus == tmp_path / "speech" / "kin"
    (experiment,) = study.experiments
    assert (experiment.sources, experiment.target_hours, experiment.window) == ((), (0, "all"), "compact")


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("experimnts: []", "'experimnts' is not a known key. Did you mean 'experiments'?"),
        ("experiments: [{training: {epoch: 3}}]", "experiments[0].training: 'epoch' is not a known key. Did you mean"),
        ("experiments: [{method: ful}]", "experiments[0].method: 'ful' is not a valid choice. Did you mean 'full'?"),
        ("experiments: [{window: 20}]", "experiments[0].window: '20' is not a valid choice"),
        ("experiments: [{sources: [swa]}]", "'swa' is not under `languages`. Did you mean 'swh'?"),
        ("experiments: [{sources: [[swh, kin]]}]", "'kin' is the target itself"),
        ("experiments: [{target_hours: [-1]}]", "target_hours[0]: '-1' is not a possible number of hours"),
        ("experiments: [{target_hours: [nan]}]", "'nan' is not a possible number of hours"),
        ("experiments: [{source_hours: [0]}]", "is the baseline"),
        ("experiments: [{seeds: []}]", "experiments[0].seeds"),
        ("experiments: [{training: {epochs: many}}]", "training.epochs[0]: Input should be a valid integer"),
        ("experiments: [{name: a}, {name: A}]", "2 experiments are named 'a'"),
        ("experiments: [{name: ../up}]", "may hold only"),
        ("split: {test: 0.2}", "sum to 1.1, not 1"),
        ("split: {test: 15min}", "all as fractions, or all as durations"),
        ("filters: {max_seconds: 40}", "less than or equal to 30"),
        ("target: swh", "line 6 repeats a key"),
        ("split: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("split: " + "[" * 5000, "levels"),
        ("split: &loop [*loop]", "levels"),
    ],
)
def test_a_mistake_is_named(load, addition, message):
    with pytest.raises(XferError) as error:
        load(MINIMAL + addition)
    assert message in str(error.value)


def test_a_missing_key_is_named(load):
    with pytest.raises(XferError, match="target: this key is required"):
        load("name: a\nlanguages: {kin: {}}")


def test_yaml_does_not_reinterpret_codes_or_numbers(load):
    study = load("name: 010\ntarget: no\nlanguages: {no: , nan: }\nexperiments: [{training: {learning_rate: 1e-4}}]")
    assert (study.name, list(study.languages)) == ("010", ["no", "nan"])
    assert study.experiments[0].training.learning_rate == (0.0001,)


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load(MINIMAL.replace("\n", "\r\n").encode("utf-8-sig")) == load(MINIMAL)


def test_spellings_of_one_split_are_equal(load):
    assert load(MINIMAL + "split: {train: 1h, validation: 15min, test: 900 s}") == load(
        MINIMAL + "split: {train: 60 min, validation: .25h, test: 15min}"
    )
    assert load(MINIMAL + "split: {train: 85%, validation: 5%, test: 0.10}") == load(MINIMAL)
