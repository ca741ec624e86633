"""Users' text in Markdown, where it could otherwise load an image from elsewhere."""

import regex


def escaped(text: object) -> str:
    return regex.sub(r"[[:punct:]&&\p{ASCII}]", r"\\\g<0>", " ".join(str(text).split()), flags=regex.V1)
