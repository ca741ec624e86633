import json

import numpy as np
import pytest
from pycldf import StructureDataset

from xfer_assets.errors import XferError
from xfer_assets.similarity import typology, uriel
from xfer_assets.similarity.cldf import CldfSource
from xfer_assets.similarity.phonemes import SEGMENTS, uriel_inventory
from xfer_assets_tests.making import xfer, xfer_error

WARLPIRI = "t ʈ ȶ k p n ɳ ȵ ŋ m l ɭ ȴ r ɻ j w i iː u uː a aː ɽ"
# Shared features, 1 - Hamming distance and cosine, against Warlpiri.
SYNTAX = {
    "asm": (42, 0.5238, 0.5601),
    "hin": (52, 0.6538, 0.6856),
    "tel": (45, 0.5778, 0.5959),
    "tam": (46, 0.5870, 0.6128),
    "eng": (55, 0.5455, 0.5685),
    "fin": (52, 0.6346, 0.6635),
    "jav": (12, 0.4167, 0.6030),
    "jpn": (55, 0.5818, 0.6145),
}


def rank(folder, languages, **similarity):
    study = {"name": "codes", "target": next(iter(languages)), "languages": languages, "similarity": similarity}
    (folder / "study.yaml").write_text(json.dumps(study))
    facts = xfer("rank", folder / "study.yaml")
    return {(row["measure"], row["language"]): row for row in facts["similarities"]}, facts


def test_warlpiri_from_codes_alone_and_then_with_its_phonemes(tmp_path, home):
    rows, facts = rank(tmp_path, dict.fromkeys(["wbp", *SYNTAX]))
    for code, (support, hamming, cosine) in SYNTAX.items():
        assert rows["syntax_hamming", code]["support"] == support
        assert [round(rows[f"syntax_{name}", code]["score"], 4) for name in ("hamming", "cosine")] == [hamming, cosine]
    assert (rows["inventory_cosine", "tam"]["score"], rows["inventory_cosine", "tam"]["support"]) == (None, 0)
    assert rows["grammar_cosine", "asm"]["score"] is None and rows["grammar_cosine", "hin"]["support"] == 95
    assert rows["typology_cosine", "hin"]["support"] == 52 + rows["grammar_cosine", "hin"]["support"]
    assert rows["genealogical", "hin"]["score"] == 0
    assert rows["geographic", "jav"]["score"] > rows["geographic", "hin"]["score"] > rows["geographic", "eng"]["score"]
    assert sorted(facts["ranking"]) == sorted(SYNTAX)
    assert not {"encoder", "corpus"} & {path.name for path in (home / "artifacts").iterdir()}

    rows, _ = rank(tmp_path, {"wbp": {"phonemes": WARLPIRI}} | dict.fromkeys(SYNTAX))
    assert rows["inventory_cosine", "tam"]["support"] == len(SEGMENTS)
    assert rows["inventory_cosine", "tam"]["score"] > rows["inventory_cosine", "eng"]["score"] > 0


def test_a_target_that_nothing_is_known_of_is_an_error(tmp_path):
    (tmp_path / "study.yaml").write_text("{name: a, target: qqq, languages: {qqq: , eng: }}")
    assert "nothing to rank by" in xfer_error("rank", tmp_path / "study.yaml")


def test_only_shared_features_are_compared():
    left, right = {"a": "1", "b": "1", "c": "0", "d": "2", "e": "1"}, {"a": "1", "b": "0", "c": "0", "d": "3", "f": "1"}
    assert typology.compare(left, right) == pytest.approx((1 / 6**0.5, 0.5, 4))
    assert np.isnan(typology.compare(left, {"z": "1"})[:2]).all()


def found(dimension, code, glottocode=None):
    return typology.look_up(uriel.SOURCES[dimension], code, glottocode, uriel.glottocode_of)


@pytest.mark.parametrize(("code", "family"), [("swa", "Atlantic-Congo"), ("orm", "Afro-Asiatic"), ("kln", "Nilotic")])
def test_a_macrolanguage_has_features_and_a_family(code, family):
    assert found("syntax", code)[0] and found("syntax", code)[1] == code
    assert family in found("lineage", code)[0] and found("location", code)[0]


def test_a_macrolanguage_borrows_from_a_member_and_says_which():
    assert found("grammar", "swa") == (found("grammar", "swh")[0], "swh")


def test_codes_that_look_like_missing_values_and_glottocodes_are_looked_up():
    assert "Sino-Tibetan" in found("lineage", "nan")[0]
    assert found("syntax", "my_language", "warl1254")[0] == found("syntax", "wbp")[0] != {}


def test_relatives_share_more_of_the_tree():
    kin = found("lineage", "kin")[0]
    scores = [typology.genealogical(kin, found("lineage", code)[0])[0] for code in ("kin", "lug", "swh", "yor", "eng")]
    assert scores == sorted(set(scores), reverse=True) and (scores[0], scores[-1]) == (1, 0)


def test_geographic_similarity_falls_with_the_great_circle():
    places = [{"latitude": lat, "longitude": lon} for lat, lon in (("0", "170"), ("0", "-100"), ("0", "-10"))]
    assert [typology.geographic(places[0], place)[0] for place in places] == pytest.approx([1, 0.5, 0])


def test_segments_line_up_with_uriel_even_where_it_misnames_them():
    names = dict(zip(SEGMENTS, uriel.inventory_features(), strict=False))
    assert [names[segment] for segment in ("ŋ", "ɽ", "ʔ", "θ")] == [
        "INV_VELAR_NASAL",
        "INV_RETROFLEX_FLAP",
        "INV_GLOTTAL_PLOSIVE",
        "INV_VOICELESS_DENTAL_FRICATIVE",
    ]
    assert uriel.inventory_features()[len(SEGMENTS)] == "INV_PLACE_LABIAL"
    english, tamil = found("inventory", "eng")[0], found("inventory", "tam")[0]
    assert [english[names["ʊ"]], tamil[names["ʊ"]], tamil[names["ʋ"]]] == ["1", "0", "1"]


def test_a_phoneme_counts_without_its_modifiers():
    features, unmatched = uriel_inventory(["a:", "ã", "t̪ʰ", "ç", "g͡b", "ȵ", "ng"])
    assert [segment for segment, value in zip(SEGMENTS, features.values(), strict=True) if value == "1"] == [
        "a",
        "t",
        "ç",
        "ɡb",
        "ɲ",
    ]
    assert unmatched == ["ng"]


def write_cldf(folder, values):
    dataset = StructureDataset.in_dir(folder)
    dataset.add_component("LanguageTable")
    dataset.write(
        LanguageTable=[{"ID": code, "Glottocode": code} for code in values],
        ValueTable=[
            {"ID": f"{code}{name}", "Language_ID": code, "Parameter_ID": name, "Value": value}
            for code, features in values.items()
            for name, value in features.items()
        ],
    )
    return str(folder)


def test_cldf_releases_replace_the_installed_data(tmp_path):
    grambank = {"kiny1244": {"GB1": "1", "GB2": "0", "GB3": "?"}, "stan1293": {"GB1": "1", "GB2": "1", "GB3": "1"}}
    phoible = {"kiny1244": {"P1": "a", "P2": "ɡ"}, "stan1293": {"P1": "a", "P3": "θ"}}
    cldf = {"grammar": write_cldf(tmp_path / "g", grambank), "inventory": write_cldf(tmp_path / "p", phoible)}
    rows, _ = rank(tmp_path, {"kin": None, "eng": None, "lug": {"phonemes": ["a", "g"]}}, cldf=cldf)
    assert (rows["grammar_hamming", "eng"]["score"], rows["grammar_hamming", "eng"]["support"]) == (0.5, 2)
    assert [rows["inventory_cosine", code]["score"] for code in ("eng", "lug")] == [0.5, 1]


def test_a_cldf_table_must_be_a_local_file(tmp_path):
    write_cldf(tmp_path, {"kiny1244": {"a": "1"}})
    metadata = next(tmp_path.glob("*.json"))
    metadata.write_text(metadata.read_text().replace('"values.csv"', '"elsewhere.csv"'))
    with pytest.raises(XferError, match="not beside it"):
        CldfSource(tmp_path, "grammar")


def test_wals_gives_morphosyntax_only(test_data):
    wals = CldfSource(test_data / "formats" / "wals-cldf", "syntax")
    english, japanese = wals.features("eng", "stan1293"), wals.features("jpn", None)
    assert (english["81A"], japanese["81A"]) == ("2", "1")
    assert "1A" not in english and "138A" not in english and typology.compare(english, japanese).support > 80
