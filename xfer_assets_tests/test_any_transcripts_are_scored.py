import pytest

from xfer_assets_tests.making import xfer, xfer_error


@pytest.fixture
def files(tmp_path):
    def write(suffix, *texts):
        paths = [tmp_path / f"{index}{suffix}" for index in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode())
        return paths

    return write


@pytest.mark.parametrize(
    ("suffix", "reference", "hypothesis"),
    [
        (".txt", "Nan, ng'ombe é.\nb c\n", "nan ngombe é\n\n"),
        (".txt", "\ufeffNan, ng'ombe é.\r\nb c", "nan ngombe e\u0301\n \n"),
        (".csv", "Title\n\nID;Text\n1;Nan, ng'ombe é.\n2;b c", "utt_id,prediction\n2,\n1,nan ngombe é"),
        (
            ".jsonl",
            '{"id": 1, "text": "Nan, ng\'ombe é."}\n{"id": 2, "text": "b c"}',
            '{"id": "2", "hyp": null}\n{"id": 1, "hyp": "nan ngombe é"}',
        ),
    ],
)
def test_files_as_people_save_them_give_one_score(files, suffix, reference, hypothesis):
    facts = xfer("score", *files(suffix, reference, hypothesis))
    assert (facts["wer"], facts["cer"], facts["wer_low"]) == (60, 25, None)


def test_ids_at_the_start_of_lines_are_never_counted_as_words(files):
    paths = files(".txt", "u1 a\nu2 b\n", "u2 b\nu1 x\n")
    assert "--ids" in xfer_error("score", *paths)
    assert (xfer("score", *paths, "--ids")["wer"], xfer("score", *paths, "--no-ids")["wer"]) == (50, 100)


def test_words_written_for_an_empty_reference_are_errors(files):
    assert xfer("score", *files(".txt", "a b\n\n", "a b\nc\n"))["wer"] == 50


def test_two_systems_are_compared(files):
    paths = files(".txt", "a b c d\n" * 40, "a b c d\na b c x\n" * 20, "a x x x\n" * 40)
    facts = xfer("score", *paths)
    assert (facts["wer"], facts["wer2"], facts["rank_biserial"], facts["verdict"]) == (12.5, 75, -1, "better")
    assert facts["p_wilcoxon"] < 1e-6 and facts["p_tost"] > 0.99
    assert xfer("score", paths[0], paths[2], paths[1])["verdict"] == "worse"


@pytest.mark.parametrize(
    ("suffix", "reference", "hypothesis", "message"),
    [
        (".txt", "a\nb\nc", "a\nb", "has 3 and"),
        (".txt", "", "a", "has no words"),
        (".csv", "id,text\n1,a\n2,b", "id,text\n1,a\n3,b", "only one has the id '2'"),
        (".csv", "id,text\n1,a", "id,text\n1,a\n1,b", "more than once"),
        (".txt", "a", "a" * 100_001, "Split it up"),
    ],
    ids=range(5),
)
def test_what_cannot_be_paired_is_refused(files, suffix, reference, hypothesis, message):
    assert message in xfer_error("score", *files(suffix, reference, hypothesis))
