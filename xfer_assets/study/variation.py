"""A study file that extends another, and shrinks it."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from xfer_assets.errors import XferError, suggest
from xfer_assets.study.fields import Model, Name, Place, Section, listed
from xfer_assets.study.settings import Study

Settings = dict[str, Any]


def merged(base: Settings, changes: Settings) -> Settings:
    """Key by key, at every depth. Lists and plain values are replaced."""
    deeper = {
        key for key in base.keys() & changes.keys() if isinstance(base[key], dict) and isinstance(changes[key], dict)
    }
    return base | changes | {key: merged(base[key], changes[key]) for key in deeper}


def as_written(study: Study) -> Settings:
    """Without defaults, and with paths that hold from any folder."""
    return study.model_dump(exclude_unset=True) | {
        "experiments": [each.model_dump(exclude_unset=True) for each in study.experiments]
    }


def _for_any_model(given: Any) -> Any:
    return given if isinstance(given, dict) else {"": given}


class Shrink(Section):
    """Changes to every experiment."""

    experiments: Annotated[tuple[Name, ...], listed] = ()
    model: Annotated[dict[str, Model], BeforeValidator(_for_any_model)] = Field(default_factory=dict)
    source_hours: Any = None
    target_hours: Any = None
    seeds: Any = None
    window: Any = None
    training: Settings = Field(default_factory=dict)

    def applied_to(self, study: Study) -> Settings:
        for key, asked, known in (
            ("experiments", self.experiments, [each.name for each in study.experiments]),
            ("model", self.model, [each.model for each in study.experiments]),
        ):
            for name in set(filter(None, asked)) - set(known):
                raise XferError(f"shrink.{key}: the study has no '{name}'. {suggest(name, dict.fromkeys(known))}")
        settings, experiments = as_written(study), []
        changes = self.model_dump(exclude_unset=True, exclude={"experiments", "model"})
        for experiment, written in zip(study.experiments, settings["experiments"], strict=True):
            if self.experiments and experiment.name not in self.experiments:
                continue
            # What is set here holds at every volume.
            for _, entry in written.get("training", {}).get("up_to_hours", ()):
                for key in self.training:
                    entry.pop(key, None)
            if self.experiments and experiment.compare_with not in self.experiments:
                written.pop("compare_with", None)
            model = self.model.get(experiment.model) or self.model.get("") or experiment.model
            experiments.append(merged(written, changes | {"model": model}))
        return settings | {"experiments": experiments}


class Variation(Section):
    extends: Place | None = None
    shrink: Shrink | None = None
