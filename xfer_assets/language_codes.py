"""ISO 639 codes. The code tables are slow to import, so they are loaded on first use."""

from functools import cache

# Codes that speech models still use, and ISO has replaced.
_RENAMED = {"jw": "jv", "iw": "he", "ji": "yi", "in": "id"}


@cache
def three_letter_code(code: str) -> str:
    """The ISO 639-3 code for a two-letter one. Anything else is returned as it is."""
    if len(code) != 2:
        return code
    import iso639

    try:
        return iso639.Language.from_part1(_RENAMED.get(code, code)).part3
    except iso639.LanguageNotFoundError:
        return code


@cache
def _macrolanguages() -> dict[str, str]:
    import iso639

    return {language.part3: language.macrolanguage for language in iso639.ALL_LANGUAGES if language.macrolanguage}


def macrolanguage_of(code: str) -> str | None:
    return _macrolanguages().get(code)


def members_of(code: str) -> list[str]:
    """The individual languages of a macrolanguage. Other codes have none."""
    return sorted(member for member, macrolanguage in _macrolanguages().items() if macrolanguage == code)
