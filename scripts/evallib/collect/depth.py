"""How many results to ask for. A list that was cut too early scores lower than its retriever deserves."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..core import MAX_RESULTS, Labels, Message, Options, Run
from ..match import measures

_SMALL_CHUNK = 50  # characters; the default depth fills --context-chars with chunks of this size
_MOST_CHUNKS = 200
_HEADROOM = 10  # times k
_WHOLE_LIST = 100  # for a metric that skips unjudged results, and so reads to the end
_SCORES = 10  # enough to show which way the scores run


class Depth(NamedTuple):
    asked: int
    enough: int  # with less, a figure may be too low

    def warnings(self, runs: Iterable[Run]) -> Iterator[Message]:
        """A retriever that never filled the depth had no more to give. One result may have been dropped since."""
        for run in runs if self.asked < self.enough else ():
            if any(answer.length + answer.repeats >= self.asked - 1 for answer in run.answers.values()):
                template = (
                    "{name}: it was asked for {asked} {asked:result|results}, and these flags and labels can use "
                    "{enough}, so a figure may be too low; collect again with --depth {enough}"
                )
                yield Message("shallow_depth", template, {"name": run.name, **self._asdict()})


def _deep_metrics(options: Options) -> set[str]:
    metrics = filter(None, map(measures.named, options.metrics))
    return {metric.name for metric in metrics if metric.deep and metric.cutoff != "characters"}


def _needed(options: Options, labels: Labels) -> int:
    """The least with which a perfect retriever gets a perfect score."""
    needed = max(options.k)
    if _deep_metrics(options):
        relevant = (sum(map(options.scale.relevant, query.ideal)) for query in labels.queries.values())
        needed = max(needed, max(relevant))
    return needed


def _useful(options: Options) -> Iterator[int]:
    """What each flag would like. A user may have a reason to give it less, such as the window of their own engine."""
    yield min(max(options.context_chars, default=0) // _SMALL_CHUNK, _MOST_CHUNKS)
    if options.headroom:
        yield _HEADROOM * options.k[0]
    if options.fuse:
        yield options.kept_depth
    if options.choose_threshold:
        yield _SCORES
    if _deep_metrics(options) - {"rprec"}:
        yield _WHOLE_LIST


def chosen(given: int | None, saved: Iterable[object], options: Options, labels: Labels) -> Depth:
    """`given` is --depth. Without it, --resume goes on at the depth of the `saved` runs, if that reaches k."""
    spare = 1 if options.ignore_identical_ids else 0  # for the result that is dropped
    needed = _needed(options, labels) + spare
    if given:
        return Depth(given, needed if given >= max(options.k) else given)  # below k, short_lists says it
    usual = min(max(needed, max(_useful(options)) + spare), MAX_RESULTS)
    return Depth(
        max((each for each in saved if isinstance(each, int) and each >= max(options.k)), default=usual), usual
    )
