"""The steps of a study as they are gathered, with those that every part of the plan builds on."""

from collections.abc import Iterable
from typing import TypeVar, cast

from xfer_assets.corpus.hub import HubCorpus
from xfer_assets.steps.data import CorpusStep, SplitStep, StudyStep
from xfer_assets.steps.step import Step
from xfer_assets.study.settings import Study

AnyStep = TypeVar("AnyStep", bound=Step)


class Graph:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.steps: dict[Step, Step] = {}
        """Parents come before their children."""
        self.root = self.add(StudyStep(None, study.model_dump_json(indent=1)))

    def add(self, step: AnyStep) -> AnyStep:
        """Work that is already planned keeps the partition that it was first given."""
        return cast(AnyStep, self.steps.setdefault(step, step))

    def split(self, name: str) -> SplitStep:
        language, study = self.study.languages[name], self.study
        filters, settings, origin = language.filters or study.filters, language.split or study.split, language.corpus
        if isinstance(origin, str):
            origin = HubCorpus(origin, study.hours_to_download(name), settings.by == "corpus")
        corpus = self.add(CorpusStep(name, self.root, name, origin, language.reading))
        return self.add(SplitStep(name, study.name, corpus, filters, settings))

    def needed_for(self, goals: Iterable[Step]) -> list[Step]:
        needed = set(goals)
        for step in reversed(self.steps):
            if step in needed:
                needed.update(step.parents)
        return [step for step in self.steps if step in needed]
