"""The questions in the body of a request to `predict`, and their answers."""

from typing import Any

from estimators.errors import Unanswerable
from estimators.model import AnyState, Model
from estimators.queries.prediction import MAX_QUESTIONS, Question, predict
from estimators.queries.questions import check_count
from estimators.schema import validate


def read_questions(document: Any) -> Question | list[Question]:
    if not isinstance(document, list):
        return validate(Question, document, error=Unanswerable)
    check_count("questions", len(document), 0, MAX_QUESTIONS)
    return [validate(Question, each, f"question {index}", Unanswerable) for index, each in enumerate(document)]


def answer(asked: Question | list[Question], model: Model, state: AnyState) -> Any:
    return predict(model, state, asked) if isinstance(asked, list) else predict(model, state, [asked])[0]


def weight(asked: Question | list[Question]) -> float:
    """The effort of answering, in summaries. Quantiles of counts take a search, and a later time a forecast."""
    if isinstance(asked, list):
        return sum(map(weight, asked))
    return (1 + len(asked.quantiles or ())) * (1 if asked.trials is None and asked.time is None else 50)
