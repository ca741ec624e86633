"""Whether a source is related to a target, where the study does not say."""

from functools import cache

from xfer_assets.language_codes import three_letter_code
from xfer_assets.similarity import typology, uriel
from xfer_assets.study.settings import Study


@cache
def _family(code: str, glottocode: str | None) -> str | None:
    branches, _ = typology.look_up(uriel.SOURCES["lineage"], three_letter_code(code), glottocode, uriel.glottocode_of)
    return next(iter(branches), None)


def group_of(study: Study, source: str, target: str) -> str | None:
    """Related languages are in the same top-level Glottolog family."""
    if group := study.languages[source].group:
        return group
    families = {_family(study.code_of(name), study.languages[name].glottocode) for name in (source, target)}
    return None if None in families else "related" if len(families) == 1 else "unrelated"
