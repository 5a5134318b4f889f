"""Which keys of a labels file hold what.

A key holds the expected documents if its name says so and its values look like ids. A name that says "expected" beats
one that only says "document". Without such a key, one that names quoted text gives passages. The keys beside it may
then add grades, pages, lines, alternates and forbidden documents.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from ..core import show
from . import leftovers
from .cells import is_coded, is_file, is_name, listed, parsed
from .grade_keys import GradePlanner, spread_of
from .grades import is_verdict, word_of
from .keys import fold, names_of, offer, offers
from .lists import objects_in
from .names import (
    GRADE_WORDS,
    describes,
    forbids,
    kinds_of,
    names_chunk,
    names_detail,
    names_file,
    names_part,
    names_query,
    says_alternates,
    says_grade,
    says_output,
    span_end,
    stem_of,
    words_of,
)
from .paths import keys_in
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
    items_of,
    mostly,
    names_in,
    resemble,
)
from .source import Echo, Layout, note_field, use_field
from .spans import SPANS, has_spans, span_keys

_LISTED = names_of("relevance", False)[0]
_SEVERAL = re.compile(r"\d\s*[;|；、]\s*\d")
_OWN_KEYS = {"source", "id", "doc_id", "text", "any_of"}
_OF_A_RUN = ("latency_ms", "scores", "distances", "error", "repeats_removed")


class LabelPlanner(GradePlanner):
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
            leftovers.account_for_native(source, source.sample, [self.found["targets"], *source.layout.forbidden])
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
            if self.take_graded_list():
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

    def take_graded_list(self) -> bool:
        """A list under a name such as `relevance` or `labels` may hold the grades of another list, and no ids."""
        lists = {key: values for key, values in self.columns().items() if values and type(values[0]) is list}
        small = [key for key in lists if all(type(n) in (int, bool) and 0 <= n <= 4 for n in items_of(lists[key]))]
        grades = [key for key in small if says_grade(key) and max(map(len, map(listed, lists[key]))) > 1]
        if len(grades) != 1 or any(as_ids(key, lists[key]) > SOME_DOCUMENT for key in lists if key not in small):
            return False
        sizes = {key: [len(listed(value)) for value in values] for key, values in lists.items()}
        docs = [
            key
            for key in lists
            if key not in small
            and sizes[key] == sizes[grades[0]]
            and (as_ids(key, lists[key]) or (kinds_of(key) == {"unknown"} and mostly(is_coded, names_in(lists[key]))))
        ]
        self.take("relevance", docs)
        if docs:
            self.found["grade"] = self.source.guesses["grade"] = grades[0]
        return bool(docs)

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
        are_listed = any(key in self.lists or (is_guess and are_lists(self.values(key))) for key in keys)
        if are_listed or not grades or are_cells:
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

    def span_columns(self, native: str, columns: Columns) -> Sequence[str]:
        def fits(key: str) -> bool:
            values = [end for value in columns[key] for end in (value.values() if type(value) is dict else [value])]
            is_label = "wanted" in kinds_of(key) or "returned" not in kinds_of(key)
            return is_label and "against" not in kinds_of(key) and 2 * sum(map(has_spans, values)) >= len(values) > 0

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
        self.note_guess(grade)
        queries = self.by_query()
        left = [key for key in columns if key != grade and key not in source.options.by]
        spreads = {key: spread_of(queries, key) for key in left}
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
        lists = [main, *layout.same, *layout.groups, *layout.alternates]
        source.layout = layout._replace(grade=self.find_grade(main, left), item_grade=self.find_item_grade(lists))
        source.facts.echo = Echo(source.path, source.above, main, source.sample)

        used.update([source.layout.grade, *(key for key in self.keys if key not in columns)])
        for key, values in leftovers.columns_of(source.sample, used).items():
            is_span_key = any(span_end(key, native) for native in SPANS)
            if is_span_key and (source.quoted or not _are_files(main, ids) or layout.pages or layout.lines):
                continue  # the labels are as narrow already
            if not (source.quoted and key in self.rivals) and self.could_change(key, values, ids):
                leftovers.unused(source, key, values, self.flag_for(main, key, values), main)
        for record in source.sample if names_chunk(main) else ():
            for doc in listed(parsed(record.get(main))):
                leftovers.check_home(source, self.line, {**record, main: doc}, main)

    def could_change(self, key: str, values: Sequence[Any], ids: Sequence[str]) -> bool:
        """Whether a key that is left over could narrow, widen or replace the labels."""
        layout = self.source.layout
        if self.source.options.any_of and leftovers.says_any(key, values):
            return False
        if self.source.quoted or any(span_end(key, native) for native in SPANS):
            return leftovers.could_change_labels(key, values, ids)
        if names_part(key) and _are_files(layout.main, ids) and not layout.pages:
            return "part" not in kinds_of(layout.main) and not kinds_of(key) & {"returned", "against"}
        # A lone document beside a list, or a file beside a chunk, may only say where those are from.
        is_alike = are_lists(values) == are_lists(self.values(layout.main)) or are_numbers(ids)
        is_weak = kinds_of(layout.main) == {"document"} and not mostly(is_file, ids)  # as "source" is
        is_rival = "document" in kinds_of(key) and (key in self.rivals or (is_weak and names_file(key)))
        if is_rival and is_alike and not names_chunk(layout.main) and layout.main in self.source.guesses.values():
            return mostly(is_name, names_in(values)) and names_in(values) != ids
        return leftovers.could_change_labels(key, values, ids)

    def flag_for(self, main: str, key: str, values: Sequence[Any]) -> str:
        """The flag that would use a key that is left over, if one can."""
        are_flat = not any(type(item) is dict for item in items_of(values))
        if leftovers.holds_grades(key, values):
            is_parallel = are_flat and not any(are_lists(listed(value)) for value in values)
            return offer(self.source, "grade", key) if is_parallel else ""
        if forbids(key):
            return offer(self.source, "forbidden", key) if are_flat else ""
        if leftovers.says_any(key, values):
            return "--any-of" if len(set(map(word_of, values))) == 1 and len(values) == len(self.raw[main]) else ""
        for native in SPANS:
            if span_end(key, native):
                return offer(self.source, native, key) if span_end(key, native) == "both" else ""
        if names_part(key) or (self.source.quoted and not is_text(self.values(key) if key in self.raw else [])):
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
        is_bare = not self.named("relevance") and not any(type(value) is dict for value in self.raw[main])
        if is_bare and list(self.span_columns("pages", {main: self.values(main)})) == [main]:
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
            names = names_in(values)
            is_alike = resemble(names, ids) or (as_ids(key, values) and not are_numbers(names))
            is_alike = is_alike or (mostly(_is_word, ids) and mostly(_is_word, names))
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
            is_aside = "wanted" not in kinds and ("returned" in kinds or names_detail(key))
            if is_aside or key in grades or "against" in kinds or says_output(key):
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
    """Plain ids need no targets, and objects with other names for their files are read by rule."""
    items = [item for value in values if type(value) is list for item in value if type(item) is not str]
    is_foreign = any(type(item) is dict and id_keys(item) and _OWN_KEYS.isdisjoint(item) for item in items)
    return bool(items) and not is_foreign


def _is_word(name: str) -> bool:
    """Whether an id is a bare word, such as "refunds", which has no build for others to share."""
    return name.isalpha() and is_name(name)


def _is_scale(key: str, values: Sequence[Any]) -> bool:
    small = all(type(value) is bool or len(word_of(value)) < 2 for value in values) or not are_numbers(values)
    is_few = len(set(map(word_of, values))) <= 5 and any(map(is_verdict, values))
    return small and (are_grades(values) or is_few) and not describes(key)


def _are_files(key: str, ids: Sequence[str]) -> bool:
    """Whether a key names whole documents, which a page could narrow."""
    return not names_chunk(key) and not any("#" in doc or "chunk" in doc.casefold() for doc in ids)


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
