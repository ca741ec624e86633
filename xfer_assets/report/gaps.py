"""What a study's results lack, in words."""

from xfer_assets.store import Json


def describe_gaps(gaps: Json) -> list[str]:
    def some(names: list[str]) -> str:
        return ", ".join(names[:6]) + f" and {len(names) - 6} more" * (len(names) > 6)

    lines = [f"Missing: {some(gap['results'])}. {gap['cause']}" for gap in gaps["missing"]]
    return lines + [
        f"Trained before the latest data, which `xfer run` would use: {some(held)}." for held in [gaps["held"]] if held
    ]
