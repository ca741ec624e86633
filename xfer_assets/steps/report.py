"""The last step: the study's answer."""

from dataclasses import dataclass
from pathlib import Path

from xfer_assets.report.page import render_page
from xfer_assets.report.summary import results_table, verdicts
from xfer_assets.steps.data import SplitStep
from xfer_assets.steps.marts import MartsStep
from xfer_assets.steps.step import Inputs, Step, Work, table_of
from xfer_assets.store import Json, Store

REPORT_FILE = "report.html"


@dataclass(frozen=True)
class ReportStep(Step):
    """A page with the answer, the results, and what data was used and dropped."""

    study_name: str
    marts: MartsStep
    splits: tuple[SplitStep, ...]
    kind, area = "report", "results"

    @property
    def parents(self) -> tuple[Step, ...]:
        return self.marts, *self.splits

    def work(self, inputs: Inputs, store: Store) -> Work:
        data = {split.language: inputs[split].facts for split in self.splits}
        decodings = {cell.experiment: cell.scores.transcripts for cell in self.marts.evaluations.cells}
        tokens = {name: of.language_token for name, of in decodings.items() if of.model.base.architecture.is_whisper}

        def build(folder: Path) -> Json:
            results, leaderboard, gains = (
                table_of(inputs[self.marts], name) for name in ("results", "leaderboard", "gains")
            )
            answers = verdicts(leaderboard, gains)
            notes = [f"{target}: {data[target]['coverage']}" for target in leaderboard["target"].unique()]
            notes += [f"{name}: every stage uses Whisper's <|{token}|> token." for name, token in tokens.items()]
            page = render_page(self.study_name, answers, notes, results_table(results, leaderboard, gains), data)
            (folder / REPORT_FILE).write_text(page, encoding="utf-8")
            return {"verdicts": answers, "notes": notes}

        recipe = {
            "study": self.study_name,
            "marts": inputs[self.marts].fingerprint,
            "data": data,
            "tokens": tokens,
        }
        return Work(recipe, build)
