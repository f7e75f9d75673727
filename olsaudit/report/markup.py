"""Templates for each output language, set up so that users' text stays text."""

import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, FileSystemLoader, StrictUndefined, TemplateError, TemplateNotFound
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup, escape

from olsaudit import text
from olsaudit.errors import AuditError
from olsaudit.rules import RULES

BUILT_IN = Path(str(files("olsaudit.templates")))
CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
NAME = re.compile("`([^`]+)`")
LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "−": "$-$",
    "×": r"$\times$",
    "²": "$^2$",
    "\n": " ",
    **{char: "\\" + char for char in "&%$#_{}"},
}


def printable(value: object) -> str:
    """Without the characters that steer a terminal or break XML."""
    return CONTROL.sub(" ", str(value))


def _marked(value: object, plain: Callable[[str], str], name: Callable[[str], str]) -> Markup:
    parts = NAME.split(printable(value))
    return Markup("".join((name if i % 2 else plain)(part) for i, part in enumerate(parts)))


def html(value: object) -> Markup:
    return _marked(
        value, lambda part: str(escape(part)), lambda part: f"<code>{escape(part)}</code>"
    )


def markdown(value: object) -> Markup:
    def plain(part: str) -> str:
        part = re.sub(r"[\\`*_\[\]<>|#~&$]|:(?=//)", r"\\\g<0>", part.replace("\n", " "))
        return part.replace("@", "@\u200b")  # a mention would notify someone

    return _marked(
        value, plain, lambda part: plain(part) if re.search(r"[<|\n]|\]\(", part) else f"`{part}`"
    )


def latex(value: object) -> Markup:
    def plain(part: str) -> str:
        return "".join(LATEX.get(char, char) for char in part)

    return _marked(value, plain, lambda part: rf"\texttt{{{plain(part)}}}")


def _code_block(code: str) -> Markup:
    """Indented, since a fence could be closed from inside."""
    return Markup("\n".join(f"    {line}".rstrip() for line in printable(code).splitlines()))


@cache
def _environment(language: str, overrides: Path | None) -> SandboxedEnvironment:
    convert = {"html": lambda value: escape(printable(value)), "md": markdown, "tex": latex}[
        language
    ]
    delimiters: dict[str, Any] = {}
    if language == "tex":  # braces and %s are LaTeX's own
        delimiters = {
            "block_start_string": "<%",
            "block_end_string": "%>",
            "variable_start_string": "<<",
            "variable_end_string": ">>",
            "comment_start_string": "<#",
            "comment_end_string": "#>",
        }
    # Sandboxed, because a repository under review can bring templates of its own.
    environment = SandboxedEnvironment(
        loader=ChoiceLoader(
            [FileSystemLoader(folder) for folder in (overrides, BUILT_IN) if folder]
        ),
        autoescape=language == "html",
        finalize=lambda value: value if isinstance(value, Markup) else convert(value),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **delimiters,
    )
    formats = (
        text.number,
        text.percent,
        text.count,
        text.interval,
        text.p_value,
        text.names,
        text.listing,
    )
    environment.filters |= {function.__name__: function for function in formats}
    environment.filters |= {"prose": html, "code_block": _code_block}
    environment.globals["rules"] = RULES
    return environment


def fill(template: str, overrides: Path | None, **context: Any) -> str:
    """`template` is named like report.md.j2; a file in `overrides` replaces its namesake."""
    if overrides and not overrides.is_dir():
        raise AuditError(f"there is no templates folder `{overrides.name}`", "Check --templates.")
    try:
        return (
            _environment(template.split(".")[-2], overrides).get_template(template).render(context)
        )
    except TemplateError as error:
        if overrides is None:
            raise
        place = (
            f"{getattr(error, 'name', template)}, line {error.lineno}"
            if hasattr(error, "lineno")
            else template
        )
        problem = (
            f"`{error.name}` is missing" if isinstance(error, TemplateNotFound) else error.message
        )
        raise AuditError(
            f"a custom template failed: {problem}", "Compare it with the built-in one.", where=place
        ) from error
