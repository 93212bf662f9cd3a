"""Puts questions and their answers into words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from shapewright.edits.plan import Plan
from shapewright.errors import ExplainedError, listed
from shapewright.result.edit import Question

_MOST_LINES = 12
_MOST_READINGS = 3
_MOST_REASONS = 4
_LONGEST_NAME = 48
_WIDTH = 100
AFTER_MIXING = "Cut the model before that node (--outputs), or export it again with the batch free."


def _where(question: Question) -> str:
    name, *others = question.nodes
    name = name if len(name) <= _LONGEST_NAME else "..." + name[3 - _LONGEST_NAME :]
    name += "" if question.op.lower() in name.lower() else f" ({question.op})"
    return f"{name} and {len(others)} more" if others else name


def assumption(question: Question) -> str:
    verb = "" if question.answer == "stays" else "is "
    reason = f"convention {question.convention}" if question.convention else f"--{question.source}"
    return (
        f"{question.id}  {_where(question)}: {question.subject} {verb}{question.answer} ({reason})"
    )


def after_obstacle(plan: Plan, *, has_answers: bool) -> str:
    """The next step where no question is open."""
    is_named = plan.traced.keys() - plan.numbers.keys()
    export = f"export the model again {'with that size free' if is_named else 'at the new size'}"
    first = "Try other answers" if has_answers else "Leave that size as it is"
    return f"{first}, cut the model before that node (--outputs), or {export}."


def mismatch(export: str, difference: str, questions: Sequence[Question]) -> list[str]:
    """The edit does not give another export at that export's sizes."""
    is_guessed = any(question.source != "like" for question in questions)
    first = "Try other answers" if is_guessed else "Check that it has the same source and weights"
    return [
        f"The result would not match {export}: {difference}.",
        f"{first}, or export the model again with the sizes free.",
    ]


def refusal(
    action: str, questions: Sequence[Question], plan: Plan, reasons: Mapping[str, str], note: str
) -> list[str]:
    """`reasons` and the `note` say why the evidence that was given falls short."""
    # No answer to the others would help with one that has no reading.
    questions = [question for question in questions if not question.readings] or questions
    count = sum(len(question.nodes) for question in questions)
    numbers = "1 number" if count == 1 else f"{count} numbers"
    shown = questions[:_MOST_LINES]
    rows = [(q.id, _where(q), q.subject, ", or ".join(_options(q))) for q in shown]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [f"Cannot {action}: the file does not show where {numbers} came from."]
    for question, row in zip(shown, rows, strict=True):
        head = "  " + "  ".join(map(str.ljust, row[:-1], widths))
        if len(head) + len(row[-1]) < _WIDTH:
            lines.append(f"{head}  {row[-1]}")
        else:
            lines += [head.rstrip(), *(f"        {text}" for text in _options(question))]
    if more := len(questions) - len(shown):
        lines.append(f"  and {more} more: see --json")
    lines += [
        f"{size} is the size that goes from {plan.traced[size]} to {new}."
        for size, new in plan.numbers.items()
        if size in plan.traced and any(size.name in row[-1] for row in rows)
    ]
    by_reason: dict[str, dict[str, None]] = {}
    for question in (question for question in shown if question.id in reasons):
        by_reason.setdefault(reasons[question.id], {})[question.id] = None
    lines += [f"{reason} {listed(ids)}." for reason, ids in by_reason.items()][:_MOST_REASONS]
    return [*lines, *filter(None, [note]), *_next_steps(questions, is_compared=bool(by_reason))]


def _options(question: Question) -> list[str]:
    """The reading that --assume would take is marked."""
    taken = question.by_convention
    texts = [
        text for at, text in enumerate(question.readings) if at < _MOST_READINGS or text == taken
    ]
    return [text + " *" * (text == taken) for text in texts] or ["no formula fits it"]


def _next_steps(questions: Sequence[Question], *, is_compared: bool) -> list[str]:
    examples = (f"{q.id}={text}" for q in questions for text in q.readings)
    example = min(examples, key=lambda text: text.endswith("=stays"), default=None)
    if example is None and is_compared:
        return ["Export the model again, at the size that you need or with this size free."]
    if example is None:
        return ["Give an export at other sizes (--like), or export the model with this size free."]
    steps = [
        "Give an export at other sizes (--like), the source's outputs at another size (--data),",
        f"or your own answers, as in --answer '{example}'.",
    ]
    if any(question.by_convention for question in questions):
        steps[-1] += " --assume takes the readings marked *."
    return steps


class UnusableExportError(ExplainedError):
    """`is_fuller` says that it may only have a node that does nothing at the model's sizes."""

    def __init__(self, name: str, difference: str, *, is_fuller: bool) -> None:
        step = (
            "--like takes an export of the same source, by the same exporter, that differs only "
            "in the sizes to be freed."
        )
        if is_fuller:
            step = "If that node only does nothing at the model's sizes, swap the two files."
        super().__init__([f"Cannot use {name}: {difference}.", step])
        self.export, self.is_fuller = name, is_fuller
