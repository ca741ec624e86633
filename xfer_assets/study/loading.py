"""Reading a study file, with messages that name the place of each mistake."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from xfer_assets.errors import XferError, suggest
from xfer_assets.store import Store
from xfer_assets.study.reading import Filters
from xfer_assets.study.settings import Language, Split, Study
from xfer_assets.study.variation import Variation, as_written, merged
from xfer_assets.text_files import read_text

MAX_MEGABYTES = 1
MAX_DEPTH = 20
MAX_VALUES = 100_000
MAX_EXTENSIONS = 8


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for pydantic to convert: to YAML, `no` is false, `010` is 8 and `1e-4` is text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def _check_nodes(root: yaml.Node) -> None:
    """Refuse repeated keys, of which YAML keeps the last, and aliases that expand without bound."""
    pending, seen = [(root, 0)], 0
    while pending:
        node, depth = pending.pop()
        if depth > MAX_DEPTH or (seen := seen + 1) > MAX_VALUES:
            raise yaml.YAMLError(f"more than {MAX_DEPTH} levels or {MAX_VALUES} values")
        if isinstance(node, yaml.SequenceNode):
            pending += [(child, depth + 1) for child in node.value]
        elif isinstance(node, yaml.MappingNode):
            keys = set()
            for key, child in node.value:
                if not isinstance(key, yaml.ScalarNode) or key.value in keys:
                    raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats a key, or has one that is not text")
                keys.add(key.value)
                pending.append((child, depth + 1))


def _explain(problem: ErrorDetails) -> str:
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"] if part != "[key]")
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        message = "this key is required."
    else:
        expected = "Input should be `key: value` pairs" if problem["type"].endswith("model_type") else problem["msg"]
        message = f"{expected.replace('tuple', 'list')}, not {str(problem['input'])[:60]!r}."
    return f"{where.removeprefix('.')}: {message}" if where else message


def _validate(document: Any, path: Path, depth: int) -> Study:
    context = {"folder": path.parent}
    if not isinstance(document, dict):
        return Study.model_validate(document)
    variation = Variation.model_validate(
        {key: document.pop(key, None) for key in Variation.model_fields}, context=context
    )
    if variation.extends:
        if depth == MAX_EXTENSIONS:
            raise XferError(f"{path}: `extends` goes round in a circle, or through more than {MAX_EXTENSIONS} files.")
        document = merged(as_written(load_study(variation.extends, depth + 1)), document)
    study = Study.model_validate(document, context=context)
    return Study.model_validate(variation.shrink.applied_to(study), context=context) if variation.shrink else study


@contextmanager
def validated(heading: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        # A list whose only item is wrong is also reported as too short.
        problems = [problem for problem in error.errors() if problem["type"] != "too_short" or not problem["input"]]
        problems = [problem for problem in problems if problem["type"] != "default_factory_not_called"]
        raise XferError("\n  ".join([f"{heading}:", *map(_explain, problems[:20])])) from error


def load_study(path: Path, depth: int = 0) -> Study:
    try:
        loader = _Loader(read_text(path, MAX_MEGABYTES))
        loader.name = path.name
        if (root := loader.get_single_node()) is None:
            raise XferError(f"{path} is empty. A study needs `name`, `target` and `languages`.")
        _check_nodes(root)
        with validated(f"{path} is not a valid study"):
            return _validate(loader.construct_document(root), path, depth)
    except yaml.YAMLError as error:
        raise XferError(f"{path} is not valid YAML: {error}") from error
    except RecursionError as error:
        raise XferError(f"{path} is nested more than {MAX_DEPTH} levels deep.") from error


def language_to_inspect(
    given: str, name: str | None, options: dict[str, Any]
) -> tuple[Language, Filters, Split | None]:
    """`given` is a corpus or a study file."""
    written, filters, split = dict[str, Any](corpus=given), Filters(), None
    if given.lower().endswith((".yaml", ".yml")):
        study = load_study(Path(given))
        if not (language := study.languages.get(name := name or study.target)) or not language.corpus:
            raise XferError(f"The study has no corpus for '{name}'. {suggest(name, study.trainable_sources(''))}")
        written = language.model_dump(exclude_unset=True)
        filters, split = language.filters or study.filters, language.split or study.split
    with validated("The options are not valid"):
        return (
            Language.model_validate(written | {key: value for key, value in options.items() if value}),
            filters,
            split,
        )


def load_studies(paths: Iterable[Path]) -> list[Study]:
    studies: dict[str, tuple[Path, Study]] = {}
    for path in dict.fromkeys(path.resolve() for path in paths):
        study = load_study(path)
        if study.name in studies:
            raise XferError(f"{studies[study.name][0]} and {path} are both named '{study.name}'. Rename one.")
        studies[study.name] = path, study
    return [study for _, study in studies.values()]


def studies_to_show(store: Store) -> list[Path]:
    """The files in `XFER_STUDIES` or, without it, those that have been run in this store."""
    named = [Path(path) for path in os.environ.get("XFER_STUDIES", "").split(os.pathsep) if path]
    if paths := named or store.known_studies():
        return paths
    raise XferError(f"No study has been run in {store.home}. Name a study file, or set XFER_STUDIES.")
