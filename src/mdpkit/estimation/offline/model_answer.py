"""The fitted model's answer."""

from mdpkit.errors import ArgumentError
from mdpkit.estimation.method import EstimationMethod, EstimationTask
from mdpkit.estimation.offline.answer import Answer, question_of, result_of
from mdpkit.estimation.offline.model_error import modelled, modelled_logger
from mdpkit.estimation.offline.question import Question
from mdpkit.estimation.offline.result import LogEstimate

BASIS = "the fitted model, which holds if the state is Markov"


def model_answer(question: Question) -> Answer:
    if question.logs.continuous:
        raise ArgumentError("These logs have continuous states, which make no table. Use FittedQEvaluation.")
    reading = modelled(question).reading
    logged = modelled_logger(question) if question.cut.any() else None
    return Answer(reading=reading, basis=BASIS, logged=logged, with_gaps=True)


def fitted_model_estimate(method: EstimationMethod, task: EstimationTask) -> LogEstimate:
    question = question_of(task)
    return result_of(method, task, question, model_answer(question))
