"""What the metrics in a report mean, for a reader of the page who does not have the manual."""

from __future__ import annotations

from ..core import Block, Evaluation, Heading, Table, Voice

_MEANING_TEMPLATES = {
    "precision": "The share of the top k that is relevant.",
    "recall": "The share of what is relevant that the top k holds.",
    "mrr": "1 if the first result is relevant, 1/2 if the second is the first to be, and so on.",
    "ndcg": "How near the order is to the best that the labels allow. High grades and top ranks count most.",
    "hit": "1 if anything relevant is in the top k.",
    "map": "The mean of the precision at each relevant result; one that is not found counts 0.",
    "all_found": "1 if everything relevant is in the top k.",
    "bpref": "How seldom a result that is labelled not relevant stands above a relevant one.",
    "rprec": "The precision at as many results as there are relevant ones.",
    "err": "How soon a reader can expect to be satisfied, as 1 over the rank.",
    "rbp": "The relevant share of what is seen by a reader who goes on with a chance of 0.8.",
    "judged_ndcg": "nDCG once the unjudged results are taken out.",
    "text_recall": "The share of the passages' text that the top k covers.",
    "text_precision": "The share of the top k's text that covers a passage.",
    "text_iou": "The text that the passages and the top k share, over the text in either.",
    "context_recall": "The share of the passages' text that lies within that many characters of the list.",
}


def blocks(say: Voice, evaluation: Evaluation) -> list[Block]:
    if not evaluation.scored:
        return []
    metrics = dict.fromkeys(column.metric for column in evaluation.columns.values())
    rows = [
        [metric.title, say(_MEANING_TEMPLATES[metric.name])] for metric in metrics if metric.name in _MEANING_TEMPLATES
    ]
    return [
        Block("method", Heading(say("What the metrics mean"))),
        Block(
            "method", say("Each goes from 0 to 1, and higher is better. A delta is the candidate less the baseline.")
        ),
        Block("method", Table([[say("Metric"), say("Meaning")], *rows], (0, 1))),
    ]
