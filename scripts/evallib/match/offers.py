"""A refusal offers only flags that have been tried, and says what each gives."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from ..core import InputError, Options, Scale, pasted
from ..read.grades import parse_words
from ..read.mapping import Doubt, Offer, parse_fields

_TRIALS = 40
_SHOWN = 5
_DEEPEST = 3  # refusals that one offer may lead through


class Outcome(NamedTuple):
    """What an offer gives."""

    flags: Offer
    met: int  # queries that meet a label
    queries: int

    def __str__(self) -> str:
        return pasted(self.flags) + (f" ({self.met} of {self.queries} queries meet a label)" if self.queries else "")


Attempt = Callable[[Options], tuple[int, int]]  # reads the inputs, and gives `met` and `queries`


def with_flags(options: Options, flags: Offer) -> Options:
    """The options as they would be with these flags added. A flag that was given already is a ValueError."""
    words = iter(flags)
    for flag in words:
        name = flag[2:].replace("-", "_")
        text = "" if name == "any_of" else next(words)
        value: Any = text or True
        if name == "field":
            value = parse_fields([*map(str, options.field), text])
        elif name == "docs":
            value = {**options.docs, text.partition("=")[0]: options.docs[""]}
        elif name in ("page_offset", "grades"):
            value = int(text) if name == "page_offset" else parse_words(text)
        elif name in ("max_grade", "min_grade"):
            scale = (
                Scale("linear", 0, float(text))
                if name == "max_grade"
                else options.scale._replace(min_grade=float(text))
            )
            options, value = options._replace(scale=scale), None
        if name in options.given - {"field", "docs"} or (name == "field" and value == list(options.field)):
            raise ValueError(flag)
        options = options._replace(given=options.given | {name}, **({} if value is None else {name: value}))
    return options


def _is_worth_showing(outcome: Outcome) -> bool:
    """Any key can be read as text, so that is offered only if it meets a label."""
    return bool(outcome.met) or not any(re.search(r"\b(passages|texts?)=", word) for word in outcome.flags)


class Trials:
    """Tries offers, a limited number in all."""

    def __init__(self, attempt: Attempt, options: Options) -> None:
        self._attempt = attempt
        self._options = options
        self._left = _TRIALS
        self._errors: list[InputError] = []  # that stay even if a doubtful key is ignored

    def outcomes(self, offers: Iterable[Offer], before: Offer = (), depth: int = _DEEPEST) -> Iterator[Outcome]:
        """Those of the offers that can be read. One that meets another refusal goes on with that one's offers."""
        later = []
        for offer in offers:
            flags = (*before, *offer)
            if len(re.findall(r"\b(?:relevance|passages)=", " ".join(flags))) > 1:  # one key holds the labels
                continue
            self._left -= 1
            if self._left < 0:
                return
            try:
                yield Outcome(flags, *self._attempt(with_flags(self._options, flags)))
            except Doubt as doubt:
                later.append((doubt.offers, flags))
            except InputError as error:
                self._errors += [error] if any("ignore=" in word for word in offer) else []
            except ValueError:  # the flag was given already
                continue
        for more, flags in later if depth > 1 else ():
            yield from islice(self.outcomes(more, flags, depth - 1), 3)

    def refusal(self, doubt: Doubt) -> InputError:
        """The doubt, with its offers that work. Those that meet no label, or ignore a key, come last."""
        tried = self.outcomes(doubt.offers)
        found = sorted(filter(_is_worth_showing, tried), key=lambda each: (not each.met, "ignore=" in str(each)))
        if self._errors and not (found or doubt.otherwise):  # something else must be mended first
            return self._errors[0]
        plainest = sorted(found, key=lambda each: -str(each).count("ignore="))[:1]  # that way out is never cut off
        return InputError(doubt.worded(map(str, dict.fromkeys(found[:_SHOWN] + plainest))))
