"""Tables for the terminal."""

import pandas as pd


def format_table(table: pd.DataFrame, text_columns: tuple[str, ...]) -> str:
    alignment = ["left" if name in text_columns else "right" for name in table.columns]
    return table.to_markdown(index=False, tablefmt="simple", disable_numparse=True, colalign=alignment)
