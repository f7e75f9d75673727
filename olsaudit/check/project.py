"""Which specs to audit and how, from the command line and `[tool.olsaudit]`."""

import argparse
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from olsaudit.errors import AuditError
from olsaudit.files import DEFAULT_OUT
from olsaudit.report import FORMATS, parse_formats
from olsaudit.spec import convert, read_toml

SUFFIX = ".audit.toml"
NEVER_SEARCHED = {"node_modules", "site-packages", "__pycache__"}


class Settings(Struct, forbid_unknown_fields=True):
    out: str = ""
    format: str | list[str] = field(default_factory=lambda: list(FORMATS))
    fail_on: Literal["error", "warning", "never"] = "error"
    baseline: str = ""
    templates: str = ""
    jobs: int = 0
    exclude: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Project:
    # By path from the project's root, which is how summaries name them.
    specs: dict[str, Path]
    out: Path
    formats: list[str]
    fail_on: str
    baseline: Path | None
    templates: Path | None
    jobs: int

    @classmethod
    def of(cls, options: argparse.Namespace) -> "Project":
        paths = [Path(os.path.abspath(path)) for path in options.paths or [Path()]]  # noqa: PTH100
        for given, path in zip(options.paths, paths):
            if not path.exists():
                raise AuditError(f"there is no file or folder `{given}`", "Check the path.")
        root = _root(paths)
        settings = _settings(root)
        found = {
            spec.relative_to(root).as_posix(): spec for path in paths for spec in _search(path)
        }
        specs = {
            name: spec
            for name, spec in sorted(found.items())
            if spec in paths
            or not any(
                fnmatch(name, p) or fnmatch(name, f"{p.rstrip('/')}/*") for p in settings.exclude
            )
        }
        if not specs:
            raise AuditError(
                f"found no *{SUFFIX} file",
                "Check the path, or start one with `olsaudit init DATA`.",
            )
        jobs = settings.jobs if options.jobs is None else options.jobs
        if jobs < 0:
            raise AuditError(
                "the number of jobs is negative", "Give 1 or more, or 0 for one per core."
            )

        def located(key: str) -> Path | None:
            return getattr(options, key) or _inside(root, key, getattr(settings, key))

        return cls(
            specs=specs,
            out=located("out") or Path(DEFAULT_OUT),
            formats=parse_formats(options.format or settings.format),
            fail_on=options.fail_on or settings.fail_on,
            baseline=located("baseline"),
            templates=(templates := located("templates")) and templates.resolve(),
            jobs=jobs
            or (
                len(os.sched_getaffinity(0))
                if hasattr(os, "sched_getaffinity")
                else os.cpu_count() or 1
            ),
        )


def _root(paths: Sequence[Path]) -> Path:
    """The nearest folder above all paths with a pyproject.toml or .git, else their common one."""
    common = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    marked = (
        f
        for f in (common, *common.parents)
        if (f / "pyproject.toml").is_file() or (f / ".git").exists()
    )
    return next(marked, common)


def _settings(root: Path) -> Settings:
    if not (path := root / "pyproject.toml").is_file():
        return Settings()
    try:
        table = read_toml(path).get("tool", {}).get("olsaudit", {})
        return convert({key.replace("-", "_"): value for key, value in table.items()}, Settings)
    except AuditError as error:
        raise error.at("pyproject.toml [tool.olsaudit]") from None


def _inside(root: Path, key: str, value: str) -> Path | None:
    """A repository under review must not point the tool outside itself."""
    if value and not (root / value).resolve().is_relative_to(root.resolve()):
        raise AuditError(
            f"`{key}` lies outside the project",
            f"Pass --{key} instead.",
            where="pyproject.toml [tool.olsaudit]",
        )
    return root / value if value else None


def _search(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, children, files in os.walk(path):
        children[:] = [
            name for name in children if not name.startswith(".") and name not in NEVER_SEARCHED
        ]
        yield from (Path(folder, name) for name in files if name.endswith(SUFFIX))
