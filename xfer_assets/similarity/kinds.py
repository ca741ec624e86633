"""The names of the similarity measures, and those that the default ranking rests on."""

DIMENSIONS = ("syntax", "inventory", "grammar")
DISTANCES = ("sentence_frechet_distance",)
"""For these, less is closer."""

KINDS = (
    "language_id_posterior",
    "language_id_profile",
    "acoustic_cosine",
    "acoustic_centred",
    "token_distribution",
    "token_distribution_normalised",
    "character_ngrams",
    "sentence_centroid",
    *DISTANCES,
    *(f"{dimension}_{metric}" for dimension in (*DIMENSIONS, "typology") for metric in ("cosine", "hamming")),
    "genealogical",
    "geographic",
)

EVIDENCE = {
    # It finds a language again through another microphone, on every identifier that was tried.
    "audio": ("language_id_profile",),
    "text": ("character_ngrams",),
    # Not their concatenation, whose score depends on which of them a language lacks.
    "typology": tuple(f"{dimension}_hamming" for dimension in DIMENSIONS),
}


def measure_name(kind: str, encoder: str | None = None, layer: int | None = None) -> str:
    return ":".join(str(part) for part in (kind, encoder, layer) if part is not None)
