"""Graded sheets, read together: who gave which grade to which pair."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..core import Json, Origin, Query, Reader, from_argv, show
from ..read import queries, sheets
from ..read.keys import fold
from ..read.source import Input
from .task import Pair, spelled

_KNOWN_COLUMNS = {"queryid", "docid", "grade", "query", "category", "group", "doctext", "grader"}  # folded


class Vote(NamedTuple):
    grade: float
    grader: str  # the name in the sheet, or else the sheet's path
    place: str  # FILE:LINE


def _cell(row: Json, folded: str) -> str:
    return next((sheets.unguard_text(cell) for key, cell in row.items() if cell and fold(key) == folded), "")


def _squeezed(question: str) -> str:
    return " ".join(question.split())


def bears_out(grades: Mapping[str, float], others: Mapping[str, float]) -> bool:
    """Whether two sets of grades look like one question's: they share a relevant document, and differ on none."""
    shared = grades.keys() & others.keys()
    return any(grades[doc] for doc in shared) and all(grades[doc] == others[doc] for doc in shared)


class Ballots:
    """Reads sheets. What they say of a query fills the gaps in `known`, which gains their new queries."""

    def __init__(self, known: dict[str, Query]) -> None:
        self.known = known
        self.votes: dict[Pair, list[Vote]] = {}  # of every pair in a sheet, graded or not
        self.texts: dict[Pair, str] = {}
        self.origins: list[Origin] = []
        self.doubts: dict[object, str] = {}  # warnings, one for each subject
        self._names: dict[str, str] = {}  # each grader's first spelling
        self._by_question: dict[str, list[str]] = {}
        for query_id, query in known.items():
            self._by_question.setdefault(_squeezed(query.query or query_id), []).append(query_id)

    def read(self, reader: Reader, paths: Iterable[str]) -> None:
        for path in paths:
            _, origin = reader.read(path, "labels", self._read_sheet)
            self.origins.append(origin)

    def _read_sheet(self, source: Input) -> None:
        in_sheet: dict[tuple[Pair, str], tuple[int, float]] = {}
        other_questions: dict[str, tuple[int, str]] = {}  # by query, the first line that asks something else
        for line, row in sheets.rows_of(source):
            self._note_other_columns(source, row)
            question = sheets.unguard_text(row.get("query") or "")
            query_id = self._query(source, line, row, question)
            doc = sheets.id_of(source, line, row, "doc_id", self.known[query_id].grades if query_id else ())
            if not (query_id and doc):
                continue
            if question not in ("", query_id) and not sheets.could_be(question, self.known[query_id].query):
                other_questions.setdefault(query_id, (line, question))
            pair = query_id, doc
            votes = self.votes.setdefault(pair, [])
            if text := _cell(row, "doctext"):
                self.texts.setdefault(pair, text)

            grade = None if row["grade"] is None else sheets.grade_of(source, line, row["grade"])
            if grade is None:
                continue
            name = _cell(row, "grader")
            grader = self._names.setdefault(name.casefold(), name) if name else from_argv(source.path)
            first_line, first = in_sheet.setdefault((pair, grader), (line, grade))
            if first_line == line:
                votes.append(Vote(grade, grader, f"{source.path}:{line}"))
            elif first != grade:
                cause = f"conflict: {spelled(pair)} has the grade {grade} here and {first} on line {first_line}"
                source.problem(line, cause, "keep one of the rows, or name who gave each in a column grader")

        given: dict[str, dict[str, float]] = {query_id: {} for query_id in other_questions}
        for ((query_id, doc), _), (_, grade) in in_sheet.items():
            given.get(query_id, {})[doc] = grade
        for query_id, (line, question) in other_questions.items():
            self._weigh_other_question(source, line, query_id, question, given[query_id])

    def _weigh_other_question(
        self, source: Input, line: int, query_id: str, question: str, given: Mapping[str, float]
    ) -> None:
        """Ids may have been numbered anew, or the question reworded. Only the grades can show that it is the latter."""
        query = self.known[query_id]
        cause = f"query {show(query_id)} is {show(question)} here, and {show(query.query)} elsewhere"
        if bears_out(given, query.grades) and _squeezed(question) not in self._by_question:
            reason = "taken for one question, since the sheet agrees with its labels"
            self.doubts[source.path, line] = f"{source.path}:{line}: {cause}; {reason}"
        else:
            fix = "merge into the labels that the sheet was made from; if it was only reworded, clear the column query"
            source.problem(line, cause, fix)

    def _note_other_columns(self, source: Input, row: Json) -> None:
        for key, cell in row.items():
            if cell and fold(key) not in _KNOWN_COLUMNS:
                cause = f"{source.path}: the column {show(key)} is not merged, though it holds {show(cell)}"
                fix = "if it has grades, save a sheet with them under grade, and merge that too"
                self.doubts.setdefault((source.path, key), f"{cause}; {fix}")

    def _query(self, source: Input, line: int, row: Json, question: str) -> str:
        """The id of the row's query among the labels; "" after a problem."""
        query_id = sheets.id_of(source, line, row, "query_id", self.known)
        if query_id and query_id not in self.known:
            query_id = self._twin(source, line, query_id, question)
        if query_id:
            details = queries.details_of(source, line, {**row, "query": question})
            self.known[query_id] = queries.filled(self.known.get(query_id, Query({})), details)
        return query_id

    def _twin(self, source: Input, line: int, query_id: str, question: str) -> str:
        """For an id that the labels lack: theirs for the same question, if either side has no id but the question."""
        asked = _squeezed(question or query_id)
        twins = self._by_question.get(asked, []) if question or " " in query_id or not query_id.isascii() else []
        if not twins:
            return query_id
        if asked not in (_squeezed(query_id), _squeezed(twins[0])):
            cause = f"the new query {show(query_id)} asks the same as {show(twins[0])} in the labels"
            self.doubts.setdefault("twins", f"{source.path}:{line}: {cause}; both are kept")
            return query_id
        if len(twins) > 1:
            cause = f"the labels have this question twice, as {show(twins[0])} and {show(twins[1])}"
            source.problem(line, cause, "put one of those ids in the sheet")
            return ""
        return twins[0]
