"""--output-table: the means, a run to a row, for a spreadsheet or a paper."""

from __future__ import annotations

from collections.abc import Iterator

from ..core import Evaluation, Voice
from ..read.sheets import as_csv, guard_text

_TEX = {
    **{ord(char): "\\" + char for char in "&%$#_{}"},
    **{ord(char): f"{{{char}}}" for char in "[]*-"},  # after \\\\ or doubled, they would mean something
    **str.maketrans({"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}),
    **str.maketrans({"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}),
}


def _tex(evaluation: Evaluation) -> Iterator[str]:
    """A tabular that needs no package, with the best of each column in bold."""
    means = {name: run["mean"] for name, run in evaluation.data["runs"].items()}
    best = {key: max(mean[key] or 0 for mean in means.values()) for key in evaluation.columns}

    def cell(value: float | None, key: str) -> str:
        bold = len(means) > 1 and value == best[key]
        return "--" if value is None else rf"\textbf{{{value:.4f}}}" if bold else f"{value:.4f}"

    say = Voice(evaluation.options.lang)
    head = [say("Run"), *(column.title for column in evaluation.columns.values())]
    yield f"\\begin{{tabular}}{{l{'r' * len(best)}}}\n\\hline\n{' & '.join(head)} \\\\\n\\hline\n"
    for name, mean in means.items():
        text = "".join(filter(str.isprintable, " ".join(name.split()))).translate(_TEX)
        yield " & ".join([text, *(cell(mean[key], key) for key in best)]) + " \\\\\n"
    yield "\\hline\n\\end{tabular}\n"


def lines(evaluation: Evaluation) -> Iterator[str]:
    if evaluation.options.outputs["output_table"].lower().endswith(".tex"):
        return _tex(evaluation)
    rows = [
        [guard_text(name, 1000), *("" if value is None else repr(value) for value in run["mean"].values())]
        for name, run in evaluation.data["runs"].items()
    ]
    return as_csv([["run", *evaluation.columns], *rows])
