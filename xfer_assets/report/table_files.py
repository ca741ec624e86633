"""Tables for a spreadsheet and for LaTeX, in which users' text stays text."""

from pathlib import Path
from typing import Any

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "\n": " ", "\r": " "}
    # After a line break, LaTeX would take these for its options.
    | {"[": "{[}", "*": "{*}"}
)


def shown(column: str, cell: Any) -> str:
    """A cell as a reader sees it."""
    if pd.isna(cell):
        return ""
    if not isinstance(cell, float):
        return str(cell)
    if column == "p" or column.startswith(("p_", "p ")):
        return f"{cell:.3f}" if cell >= 0.001 else f"{cell:.0e}"
    if column.endswith(("hours", "hours_heard", "share", "learning_rate", "epochs")):
        return f"{cell:.3g}"
    return f"{cell:.2f}" if column.startswith(("rho", "rank_biserial", "score")) else f"{cell:.1f}"


def as_text(table: pd.DataFrame) -> list[list[str]]:
    return [list(map(shown, table.columns, row)) for row in table.itertuples(index=False)]


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """With full precision. A spreadsheet takes an apostrophe before text to mean that it is no formula."""

    def guarded(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell

    table.map(guarded).to_csv(path, index=False, encoding="utf-8-sig")


def write_latex(table: pd.DataFrame, path: Path) -> None:
    """It needs the booktabs package."""
    alignment = "".join("r" if pd.api.types.is_numeric_dtype(kind) else "l" for kind in table.dtypes)
    header, *rows = (
        " & ".join(cell.translate(_LATEX) for cell in row) + r" \\"
        for row in [[name.replace("_", " ") for name in table.columns], *as_text(table)]
    )
    lines = [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
