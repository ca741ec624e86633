"""Tables for the terminal and for `--json`."""

from typing import Any

import pandas as pd


def format_table(table: pd.DataFrame, text_columns: tuple[str, ...]) -> str:
    alignment = ["left" if name in text_columns else "right" for name in table.columns]
    return table.to_markdown(index=False, tablefmt="simple", disable_numparse=True, colalign=alignment)


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """With null for what is missing."""
    return [
        {str(key): None if pd.isna(cell) else cell for key, cell in row.items()} for row in table.to_dict("records")
    ]
