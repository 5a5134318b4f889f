"""Which keys of a labels file hold what.

A key holds the expected documents if its name says so and its values look like ids. A name that says "expected" beats
one that only says "document". Without such a key, one that names quoted text gives passages. The keys beside it may
then add grades, pages, lines, alternates and forbidden documents.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NoReturn

from ..core import Json, show
from . import leftovers
from .cells import is_file, is_name, listed, parsed, split_ids
from .grades import as_number, is_verdict, says_no, word_of
from .keys import candidates, fold, names_of, offer, offers
from .leftovers import Spread
from .lists import grades_beside, objects_in
from .names import (
    GRADE_WORDS,
    describes,
    kinds_of,
    names_chunk,
    names_query,
    says_alternates,
    says_grade,
    says_output,
    span_end,
    stem_of,
    words_of,
)
from .paths import keys_in
from .planner import Planner
from .samples import (
    SOME_DOCUMENT,
    Columns,
    are_grades,
    are_lists,
    are_numbers,
    as_ids,
    as_passages,
    best_of,
    id_keys,
    is_text,
    mostly,
    names_in,
    resemble,
)
from .source import Echo, Layout, note_field, use_field
from .spans import SPANS, is_span, span_keys

_LISTED = names_of("relevance", False)[0]
_SEVERAL = re.compile(r"\d\s*[;|；、]\s*\d")
_OF_A_RUN = ("latency_ms", "scores", "distances", "error", "repeats_removed")


class LabelPlanner(Planner):
    def plan(self) -> bool:
        """Whether each record is one pair."""
        source = self.source
        source.quoted, source.layout = False, Layout()
        self.rivals: list[str] = []  # other keys that could hold ids
        if self.known("targets") and _are_native_targets(self.raw[self.known("targets")[0]]):
            self.found["targets"] = self.known("targets")[0]
            keys = [key for key, values in self.columns().items() if leftovers.forbidding(key, values, ())]
            source.layout = Layout(forbidden=self.named("forbidden") or keys[:1])
            for key in set(source.layout.forbidden) - {"forbidden"}:
                use_field(source, "forbidden", key)
            return False
        self.find_main()
        if source.log:
            return False
        if "doc_id" in self.found and self.plan_pairs():
            return True
        self.plan_records()
        return False

    # ---- The main key ----

    def find_main(self) -> None:
        """Set the key of `passages`, of `relevance`, or of the `doc_id` that each row has one of."""
        match = self.source.options.match
        if self.named("passages"):
            self.source.quoted = True
            return
        if match != "passages":
            if self.find_part("relevance") or self.named("relevance"):
                return
            if keys := self.known("relevance", keys=self.lists):
                self.take_alike(keys, is_guess=False)
                return
            docs = self.known("doc_id", True, self.scalars)
            if docs and self.known("grade", True, self.scalars):
                self.take_rows(docs, is_guess=False)
                return
        self.find_query_id()
        if match != "ids" and self.known("passages"):
            self.source.quoted = True
        elif self.named("doc_id") and match != "passages":
            self.take_rows(self.named("doc_id"), is_guess=False)
        else:
            self.guess_main(self.columns())

    def guess_main(self, columns: Columns) -> None:
        match = self.source.options.match
        ids = {key: 0 if match == "passages" else as_ids(key, values) for key, values in columns.items()}
        texts = {key: 0 if match == "ids" else as_passages(key, values) for key, values in columns.items()}
        spans = [key for native in SPANS for key in self.span_columns(native, columns)]
        if any(ids[key] for key in ids if key not in spans):
            ids.update(dict.fromkeys(spans, 0))
        self.rivals = [key for key in ids if ids[key]]
        is_absent = self.given.keys() & {"relevance", "passages"}  # what the user named is never replaced
        best = [] if is_absent else best_of({key: ids[key] or texts[key] for key in columns})
        if best and not ids[best[0]]:
            self.source.quoted = True
            self.take_alike(best, "passages")
            return
        for key in best_of(texts)[:1] if best else ():
            self.source.tally("scored by ids; --match passages would score the text under {example}", key)
        best = [key for key in best if ids[key]]
        if best and ids[best[0]] > SOME_DOCUMENT:
            self.refuse_parts(best)
            for key in best_of(texts)[:1] if "part" in kinds_of(best[0]) and best[0] not in spans else ():
                leftovers.unused(self.source, key, columns[key], offer(self.source, "passages", key), best[0])
            self.take_alike(best)
        elif best := best or self.known("doc_id", True, [] if match else self.scalars):
            self.take_rows(best)
        elif self.known("relevance") and not any(columns.get(key) for key in self.known("relevance")):
            pass  # every query is without an answer
        elif self.source.facts.questions_will_do and not any(kinds_of(key) & {"wanted", "document"} for key in columns):
            self.source.log = self.source.facts.unlabelled = True
        else:
            self.refuse_labels(columns)

    def take_alike(self, keys: list[str], native: str = "relevance", is_guess: bool = True) -> None:
        """Take a key, of several if they are spellings of one name that no record has two of."""
        keys = [key for key in keys if not kinds_of(key) & {"any", "also"}] or keys
        if all(self.stand_in(keys[0], key) for key in keys[1:]):
            keys = keys[:1]
        if is_guess or len(keys) > 1:
            self.take(native, keys)
        else:
            self.found[native] = keys[0]

    def stand_in(self, main: str, key: str) -> bool:
        """Whether some records have a key in place of the main one: its plural, or another listed name."""
        is_listed = not self.given.keys() & {"relevance", "passages"} and {fold(main), fold(key)} <= _LISTED
        if key == main or not (is_listed or stem_of(key) - {"all"} == stem_of(main) - {"all"}):
            return False
        return not any(parsed(record.get(main)) and parsed(record.get(key)) for record in self.source.sample)

    def take_rows(self, keys: list[str], is_guess: bool = True) -> None:
        """Keys that say "document" and no more. Beside a grade, each row is a pair."""
        if len(keys) > 1 and all(self.stand_in(keys[0], key) for key in keys[1:]):
            keys = keys[:1]
        others = {key: values for key, values in self.columns().items() if key not in keys}
        grades = self.grade_columns(others)
        are_cells = any(type(value) is list or _SEVERAL.search(str(value)) for key in grades for value in others[key])
        if any(key in self.lists for key in keys) or not grades or are_cells:
            self.take("relevance", keys)
            if self.named("doc_id"):
                note_field(self.source, "doc_id")
        elif is_guess or len(keys) > 1:
            self.take("doc_id", keys)
            self.found["doc_id"] = keys[0]
        else:
            self.found["doc_id"] = keys[0]
            if self.named("doc_id"):
                note_field(self.source, "doc_id")

    def grade_columns(self, columns: Columns) -> list[str]:
        """The keys that are named as a row's grade is, or that hold the words of --grades."""
        scalars = [key for key in columns if key in self.scalars]
        keys = self.known("grade", True, scalars) or [key for key in scalars if columns[key] and says_grade(key)]
        if not keys and (words := self.source.options.grades):
            return [key for key in scalars if columns[key] and words.keys() >= set(map(word_of, columns[key]))]
        return keys

    def is_sure(self, grade: str) -> bool:
        """Whether the key of the grades is the user's choice, or has a name that could mean nothing else."""
        return bool(grade) and fold(grade) in {fold(self.given.get("grade", "grade")), *names_of("grade", True)[0]}

    def span_columns(self, native: str, columns: Columns) -> Sequence[str]:
        def fits(key: str) -> bool:
            values = [end for value in columns[key] for end in (value.values() if type(value) is dict else [value])]
            is_label = "wanted" in kinds_of(key) or "returned" not in kinds_of(key)
            return is_label and "against" not in kinds_of(key) and 2 * sum(map(is_span, values)) >= len(values) > 0

        keys = [key for key in columns if key == self.given.get(native) or (span_end(key, native) and fits(key))]
        return span_keys(self.source, keys, native)

    # ---- Rows of pairs ----

    def plan_pairs(self) -> bool:
        """Rows with a document and a grade. They are no pairs after all if they name pages or lines of files."""
        source, doc = self.source, self.found["doc_id"]
        self.settle_id()
        columns = {key: values for key, values in self.columns().items() if key != doc}
        grades = self.grade_columns(columns)
        if not self.known("grade", True):
            self.take("grade", grades)
        if len(grades) > 1:
            return True  # match_keys refuses
        grade = grades[0]
        is_sure = self.is_sure(grade)
        if not is_sure and "score" in words_of(grade) and self.ranks(columns):
            self.refuse_run(self.ranks(columns)[0], f"if {show(grade)} grades them, pass ", "grade", grade)
        spans = [key for native in SPANS for key in self.span_columns(native, columns)]
        ids = names_in(self.values(doc))
        if spans and (self.given.keys() & SPANS or (_are_files(doc, ids) and mostly(is_file, ids))):
            self.found["relevance"] = self.found.pop("doc_id")
            self.found["grade"] = grade
            return False
        queries = self.by_query()
        left = [key for key in columns if key != grade and key not in source.options.by]
        spreads = {key: _spread(queries, key) for key in left}
        leftovers.account_for_grades(source, self.line, spreads, grade, is_sure)
        for native in SPANS if _are_files(doc, ids) else ():
            for key in self.span_columns(native, columns)[:1]:
                leftovers.unused(source, key, columns[key], offer(source, native, key))
        for key in left:
            says_more = key not in spans and kinds_of(key) & {"wanted", "also"} and not says_grade(key)
            if says_more and leftovers.could_change_labels(key, columns[key], ids):
                leftovers.unused(source, key, columns[key], offer(source, "doc_id", key))
        for record in source.sample:
            leftovers.check_home(source, self.line, record, doc)
        source.facts.echo = Echo(source.path, source.above, grade, source.sample)
        return True

    def settle_id(self) -> None:
        """In a row of pairs, `id` is the query's if it goes with the question, and else the row's."""
        ids, texts = self.known("query_id"), self.known("query")
        if len(ids) == len(texts) == 1 and fold(ids[0]) == "id" and not self.known("query_id", True):
            pairs = {(str(record.get(ids[0])), str(record.get(texts[0]))) for record in self.source.sample}
            matching = len(pairs) == len(dict(pairs)) == len({text for _, text in pairs})
            repeats = len(pairs) < len(self.source.sample)
            self.take("query_id", ids if matching and repeats else texts)

    def ranks(self, columns: Columns) -> list[str]:
        keys = [key for key in columns if "rank" in words_of(key) or fold(key) == "排名"]
        return [key for key in keys if columns[key] and are_numbers(columns[key])]

    # ---- Records ----

    def plan_records(self) -> None:
        """Find what the keys beside the main one add to it, and account for the rest."""
        source = self.source
        main = next(iter(self.known("passages" if source.quoted else "relevance")), "")
        if main not in self.raw:
            return
        columns = {key: values for key, values in self.columns().items() if key != main}
        ids = names_in(self.values(main))
        layout = self.with_spans(Layout(main), columns, ids)
        layout = self.with_lists(layout, columns, ids)
        used = {main, *layout.beside()}
        used.update(source.options.by, keys_in(main), keys_in(self.given.get("doc_id", "")))
        used.update(key for other in list(used) for key in self.keys if other.startswith(key + "."))
        left = {key: values for key, values in columns.items() if key not in used}
        self.check_not_a_run(main, left)
        source.layout = layout._replace(grade=self.find_grade(main, left), item_grade=self.find_item_grade(main))
        source.facts.echo = Echo(source.path, source.above, main, source.sample)

        used.update([source.layout.grade, *(key for key in self.keys if key not in columns)])
        for key, values in leftovers.columns_of(source.sample, used).items():
            is_span_key = any(span_end(key, native) for native in SPANS)
            if is_span_key and (source.quoted or not _are_files(main, ids) or layout.pages or layout.lines):
                continue  # the labels are as narrow already
            if not (source.quoted and key in self.rivals) and self.could_change(key, values, ids):
                leftovers.unused(source, key, values, self.flag_for(main, key), main)
        for record in source.sample if names_chunk(main) else ():
            for doc in listed(parsed(record.get(main))):
                leftovers.check_home(source, self.line, {**record, main: doc}, main)

    def could_change(self, key: str, values: Sequence[Any], ids: Sequence[str]) -> bool:
        """A lone document beside a list may be the one that the list's chunks are from."""
        is_rival = key in self.rivals and (are_lists(values) or not are_lists(self.values(self.source.layout.main)))
        return (is_rival and kinds_of(key) >= {"wanted", "document"}) or leftovers.could_change_labels(key, values, ids)

    def flag_for(self, main: str, key: str) -> str:
        for native in SPANS:
            if span_end(key, native):
                return offer(self.source, native, key) if span_end(key, native) == "both" else ""
        if "part" in kinds_of(key) or (self.source.quoted and not is_text(self.values(key) if key in self.raw else [])):
            return ""
        if self.source.quoted:
            return offer(self.source, "passages", key)
        is_more = kinds_of(key) & {"also", "more", "less"} and not any(type(v) is dict for v in self.raw[main])
        return offer(self.source, "relevance", f"{main}+{key}" if is_more else key)

    def with_spans(self, layout: Layout, columns: Columns, ids: Sequence[str]) -> Layout:
        """Pages and lines narrow a file. A chunk or a passage is narrower already."""
        main, source = layout.main, self.source
        if source.quoted:
            files = [key for key in self.rivals if _are_files(key, names_in(columns[key]))]
            return layout._replace(file=files[0]) if files and not source.options.context_chars else layout
        if not self.named("relevance") and list(self.span_columns("pages", {main: self.values(main)})) == [main]:
            return layout._replace(of_pages=True)
        pages, lines = (self.span_columns(native, columns) for native in SPANS)
        if not _are_files(main, ids) or set(keys_in(main)) & {*pages, *lines}:
            pages, lines = (self.named(native) for native in SPANS)
        for native, keys in zip(SPANS, (pages, lines)):
            if keys:
                use_field(source, native, "-".join(keys))
        return layout._replace(pages=pages, lines=lines)

    def with_lists(self, layout: Layout, columns: Columns, ids: Sequence[str]) -> Layout:
        """Further documents: under another spelling, as a group, as alternates, or forbidden."""
        main, quoted = layout.main, self.source.quoted
        roles: dict[str, list[str]] = {"same": [], "any_of": [], "alternates": [], "forbidden": []}
        for key, values in columns.items():
            kinds = kinds_of(key)
            if not values or key in (*layout.pages, *layout.lines, *keys_in(main)):
                continue
            is_alike = resemble(names_in(values), ids) or (as_ids(key, values) and not are_numbers(names_in(values)))
            if key in self.named("forbidden") or leftovers.forbidding(key, values, ids):
                roles["forbidden"].append(key)
            elif self.stand_in(main, key):
                roles["same"].append(key)
            elif "any" in kinds and stem_of(key) - {"any", "of", "oneof"} == stem_of(main) - {"all", "of"}:
                roles["any_of"].append(key)
            elif quoted or not kinds <= {"also", "any", "wanted", "document", "id"} or not is_alike:
                continue
            elif says_alternates(key):
                roles["alternates"].append(key)
            elif "any" in kinds and "wanted" in kinds and GRADE_WORDS.isdisjoint(set(words_of(key)) - {"relevant"}):
                roles["any_of"].append(key)
        for role, keys in roles.items():
            for key in keys:
                if (native := role.replace("same", "passages" if quoted else "relevance")) != key:
                    use_field(self.source, native, key)
                if role in ("any_of", "alternates"):
                    self.source.guesses[role] = key
        same, groups, alternates, forbidden = roles.values()
        return layout._replace(same=same, groups=groups, alternates=alternates, forbidden=forbidden)

    def check_not_a_run(self, main: str, left: Columns) -> None:
        """Documents that no name calls expected, with what only a run has."""
        if self.named("relevance") or self.source.quoted or "wanted" in kinds_of(main) or self.source.part:
            return
        objects = [item for record in self.source.sample[:20] for item in objects_in(record.get(main))]
        inner = {key: [item[key] for item in objects if key in item] for key in (objects[0] if objects else ())}
        if any(says_grade(key) and "score" not in words_of(key) for key in [*left, *inner]) or self.named("grade"):
            return
        signs = self.ranks(left) + self.ranks(inner) + [key for key in left if key in _OF_A_RUN]
        sizes = {len(listed(value)) for value in self.values(main)}
        if main == "doc_ids" and self.keys == ["query_id", "doc_ids"] and len(sizes) == 1 and sizes != {1}:
            signs.append("doc_ids")
        if signs:
            self.refuse_run(signs[0], "if all its documents are relevant, pass ", "relevance", main)

    def refuse_run(self, sign: str, otherwise: str, native: str, key: str) -> NoReturn:
        fix = f"check that --qrels and --run are not swapped; {otherwise}{offer(self.source, native, key)}"
        self.refuse(f"this looks like a run: it has {show(sign)} and no relevance", fix)

    def find_grade(self, main: str, left: Columns) -> str:
        """The key that grades the documents of the main one: with a value on each row, or with a list as long."""
        source, queries = self.source, self.by_query()
        spreads = {key: self.spread_beside(queries, main, key) for key in left}
        spreads = {key: spread for key, spread in spreads.items() if any(spread)}
        named = self.named("grade") or [key for key in [self.found.get("grade")] if key]
        is_graded = any(type(value) is dict and not id_keys(value) for value in self.values(main))
        if is_graded and not named:
            return ""
        keys = named or [key for key in spreads if self.is_grade(key, spreads[key])]
        keys = (self.known("grade", True, keys) or keys) if len(keys) > 1 else keys
        self.take("grade", [] if named else keys)
        chosen = keys[0] if keys else ""
        if chosen:
            source.grade_key = chosen
            use_field(source, "grade", chosen)
            spreads.pop(chosen, None)
        if chosen and not (named or source.options.grades or self.is_sure(chosen.removesuffix("s"))):
            template = (
                "the grades are read from {example[0]}. If that is right, pass {example[1]}; if not, {example[2]}"
            )
            flags = [offer(source, native, chosen) for native in ("grade", "ignore")]
            source.tally(template, [chosen, *flags], "guessed_grade")
        are_rows = "wanted" not in kinds_of(main) and main in self.scalars and not chosen
        if are_rows and "id" in kinds_of(main):  # a table of pairs, whose queries may have one row each
            spreads = {key: [list(chain.from_iterable(spread))] for key, spread in spreads.items()}
            for key in () if self.named("relevance") else spreads:
                if are_numbers(left[key]) and len(set(left[key])) == 1 and not describes(key):
                    leftovers.refuse_grade(source, self.line, key, left[key])
        is_sure = self.is_sure(chosen) if chosen else bool(self.named("relevance")) and main in self.scalars
        leftovers.account_for_grades(source, self.line, spreads, chosen, is_sure)
        self.note_graded_copy(main, left)
        return chosen

    def spread_beside(self, queries: list[list[Json]], main: str, key: str) -> Spread:
        """A key's values, where it has one for each document."""
        spread = []
        for records in queries:
            values: list[Any] = []
            for record in records:
                if (value := parsed(record.get(key))) is not None and (docs := parsed(record.get(main))):
                    size = len(split_ids(docs, True) or [docs]) if type(docs) is str else len(listed(docs))
                    values += grades_beside(value, 1 if self.source.quoted and type(docs) is str else size) or []
            spread.append([value for value in values if value is not None])
        return spread

    def is_grade(self, key: str, spread: Spread) -> bool:
        """Whether a key is named as a grade is, and bears that out."""
        values = [value for each in spread for value in each]
        words = self.source.options.grades
        if words and words.keys() >= set(map(word_of, values)) and not are_numbers(values):
            return True
        if not says_grade(key) or are_lists(values) or "score" in words_of(key) and fold(key) in ("score", "scores"):
            return False
        if any(len(set(map(word_of, each))) > 1 for each in spread):
            return True
        on_scale = all(self.source.options.scale.holds(as_number(value)) for value in values)
        is_listed = fold(key).removesuffix("s") in names_of("grade", True)[0]
        return is_listed and (on_scale or (are_grades(values) and any(map(says_no, values))))

    def note_graded_copy(self, main: str, left: Columns) -> None:
        """A list of ids may stand beside an object that grades them."""
        ids = set(names_in(self.values(main)))
        for key, values in left.items():
            pairs = [pair for value in values if type(value) is dict for pair in value.items()]
            if len({grade for doc, grade in pairs if doc in ids and type(grade) in (int, float)}) > 1:
                template = "every listed document has grade 1, though another key grades them; {example} uses it"
                self.source.tally(template, offer(self.source, "relevance", key), "unused_grades")

    def find_item_grade(self, main: str) -> str:
        """The key of the grade in the objects that the main key lists."""
        source = self.source
        queries = [[item for record in each for item in objects_in(record.get(main))] for each in self.by_query()]
        keys = [key for key in {key: None for items in queries for key in _keys_of(items)} if not source.ignores(key)]
        spreads = {key: _spread(queries, key) for key in keys}
        spreads = {key: each for key, each in spreads.items() if any(each) and not any(map(are_lists, each))}
        said = [key for key in spreads if says_grade(key) or fold(key) == fold(self.given.get("grade", "\0"))]
        grades = candidates(source, said, "grade", True) or said
        if len(grades) > 1:
            cause = f"the grade in this list could be any of {', '.join(map(show, grades))}"
            source.refuse(self.line, cause, f"pass {self.offers('grade', grades)}")
        chosen = grades[0] if grades else ""
        if chosen and (chosen != "grade" or "grade" in self.given):
            use_field(source, "grade", chosen)
        source.grade_key = chosen or source.grade_key
        left = {key: spread for key, spread in spreads.items() if key not in (chosen, self.given.get("doc_id"))}
        leftovers.account_for_grades(source, self.line, left, chosen, self.is_sure(chosen))
        return chosen

    # ---- Refusals ----

    def refuse_parts(self, best: list[str]) -> None:
        """A section may be only half of an id."""
        if len(self.rivals) > 1 and any("part" in kinds_of(key) for key in best):
            whole, part = sorted(self.rivals, key=lambda key: ("part" in kinds_of(key), key in self.lists))[:2]
            cause = f"{show(whole)} and {show(part)} may be two parts of one document id"
            joined = offer(self.source, "relevance", f"{{{whole}}}/{{{part}}}")
            alone = self.offers("relevance", self.rivals)
            self.refuse(cause, f"join them as the run's ids do, as in {joined}; if one is the whole id, pass {alone}")

    def refuse_labels(self, columns: Columns) -> NoReturn:
        """Offer each key for what its values could be."""
        by_text = self.source.options.match == "passages"
        scalars = {key: values for key, values in columns.items() if values and not are_lists(values)}
        grades = [key for key, values in scalars.items() if says_grade(key) or _is_scale(key, values)]
        choices = []
        for key, values in sorted(_opened(columns), key=lambda column: _unlikeliness(column[0])):
            kinds = kinds_of(key.rpartition(".")[2])
            if (
                key in grades
                or "against" in kinds
                or says_output(key)
                or ("returned" in kinds and "wanted" not in kinds)
            ):
                continue
            if kinds & {"quote", "text", "keyword", "answer"} or not mostly(is_name, names_in(values)):
                choices += [("passages", key)] if is_text(values) else []
            elif not (by_text or "other" in kinds or GRADE_WORDS.issuperset(words_of(key) or ["label"])):
                choices.append(("doc_id" if grades and key in scalars else "relevance", key))
        if self.known("query") and not choices and not by_text:
            choices += [("doc_id", key) for key in self.known("query_id") if fold(key) == "id"]
        if flags := offers(self.source, choices):
            fix = f"name the key of the expected documents or quoted text: {flags}"
        elif by_text:
            fix = 'add the words that each query should find, as in "passages": ["rinse twice"], or give the run ids'
            self.refuse("these labels quote no text", fix)
        else:
            fix = 'add the ids of the documents that each query should find, as in "relevant": ["a.md"]'
        self.refuse("no key is sure to hold the labels", fix)


def _are_native_targets(values: Sequence[Any]) -> bool:
    return any(type(item) is not str for value in values if type(value) is list for item in value)


def _is_scale(key: str, values: Sequence[Any]) -> bool:
    small = all(type(value) is bool or len(word_of(value)) < 2 for value in values) or not are_numbers(values)
    is_few = len(set(map(word_of, values))) <= 5 and any(map(is_verdict, values))
    return small and (are_grades(values) or is_few) and not describes(key)


def _are_files(key: str, ids: Sequence[str]) -> bool:
    """Whether a key names whole documents, which a page could narrow."""
    return not names_chunk(key) and not any("#" in doc or "chunk" in doc.casefold() for doc in ids)


def _keys_of(items: Sequence[Json]) -> Iterator[str]:
    return (key for item in items for key in item)


def _spread(queries: Sequence[Sequence[Mapping[str, Any]]], key: str) -> Spread:
    return [[value for item in items if (value := parsed(item.get(key))) is not None] for items in queries]


def _opened(columns: Columns) -> Iterator[tuple[str, Sequence[Any]]]:
    """The columns, with an object that only wraps other keys taken apart into a.b and a.c."""
    for key, values in columns.items():
        inner: dict[str, list[Any]] = {}
        for name, value in (item for each in values if type(each) is dict for item in each.items()):
            inner.setdefault(name, []).append(value)
        if inner and any("unknown" not in kinds_of(name) and kinds_of(name) for name in inner):
            yield from ((f"{key}.{name}", found) for name, found in inner.items() if not names_query(name))
        elif "query" not in kinds_of(key):
            yield key, values


def _unlikeliness(key: str) -> tuple[bool, ...]:
    kinds = kinds_of(key.rpartition(".")[2])
    return "answer" in kinds, "wanted" not in kinds, not kinds & {"document", "quote", "text"}
