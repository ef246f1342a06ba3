"""Which columns are the model's output, and of what kind. Where two readings fit, the user is asked for a flag."""

from dataclasses import replace

import numpy as np

from deadreckon._base.errors import AmbiguousError, InputError, listing
from deadreckon.io import _cells
from deadreckon.io._binary import PAIRS
from deadreckon.io._evidence import Evidence
from deadreckon.io._roles import _CLASS_COLUMN, _DIMENSION, DECISIONS, VALUES, ModelColumns, find_column
from deadreckon.io._score_columns import (
    Family,
    by_class,
    found_families,
    given_family,
    named_family,
    numbered,
    summing_to_one,
)
from deadreckon.outputs import name_key

PROBABILITIES = (
    *("probability", "probabilities", "proba", "probas", "y_pred_proba", "y_proba", "y_prob", "y_score"),
    *("predicted_probability", "pred_proba", "pred_prob", "predict_proba"),
)
"""What tools call a list of probabilities, or the probability of the second of two classes."""
ENOUGH_ROWS = 20
MOST_CODES = 20


def model_columns(evidence: Evidence) -> ModelColumns:
    options = evidence.options
    given = options.prediction and find_column(options.prediction, evidence.header, "prediction")
    scored = {name_key(name) for name in (options.score, options.confidence, *options.scores) if name}
    decision = given or evidence.find(*(name for name in DECISIONS if name not in scored))
    evidence.free = [column for column in evidence.free if column != decision]
    if options.confidence:
        return _with_confidence(evidence, str(find_column(options.confidence, evidence.header, "confidence")), decision)
    model = _given_scores(evidence, decision) or _named_scores(evidence, decision)
    if model is None and not evidence.find("member_logits"):
        model = _other_scores(evidence, decision)
        if model is None:
            return _without_scores(evidence, decision)
    model = model or ModelColumns()
    if model.kind == "confidence":
        return model
    if len(model.scores) == 1 and model.kind == "probs":
        (column,) = model.scores.values()
        decided = decision or _decision_beside(evidence, column)
        if _is_confidence(evidence, column, decided):
            return _with_confidence(evidence, column, decided)
    if decision and not given and name_key(decision) not in DECISIONS[:2] and not _fits(evidence, decision, model):
        decision = None
    return replace(model, prediction=decision, decides=True)


def _fits(evidence: Evidence, decision: str, model: ModelColumns) -> bool:
    """Whether a column that is named like a decision holds the classes of these scores."""
    if not _holds_classes(evidence, decision):
        return False
    names = evidence.names(decision)
    classes = set(map(name_key, model.scores))
    if len(classes) > 1:
        return names <= classes or (len(names) <= len(classes) and all(map(str.isdecimal, names)))
    return len(names) <= 2 or all(_cells.holds_lists(evidence.table[column]) for column in model.scores.values())


def _given_scores(evidence: Evidence, decision: str | None) -> ModelColumns | None:
    options = evidence.options
    if not options.score and not options.scores:
        return None
    names = evidence.names(evidence.label, decision)
    if not options.score:
        family = given_family(evidence, options.scores, names)
    elif find_column(options.score, evidence.header) is None and (inner := _inside(evidence, options.score)):
        if (pair := _label_and_score(evidence, inner)) is not None:
            return pair
        family = by_class(inner, names)
    else:
        column = str(find_column(options.score, evidence.header, "score"))
        found = _CLASS_COLUMN.fullmatch(column)
        family = {found[2].strip() if found else "": column}
    logits = all(name_key(column).startswith("logit") for column in family.values())
    return ModelColumns("logits" if logits else "probs", family, spare=_other_forms(evidence, family))


def _inside(evidence: Evidence, record: str) -> list[str]:
    """The columns that a column of records was spread into."""
    return [column for column in evidence.free if column.lower().startswith(f"{record.lower()}.")]


def _other_forms(evidence: Evidence, chosen: Family) -> tuple[str, ...]:
    """Columns that hold the chosen scores again, and so are no inputs."""
    probs = named_family(evidence, "prob")
    logits = named_family(evidence, "logit")
    whole = set(summing_to_one(evidence, list(probs.values())))
    classes = {*map(name_key, chosen), *(name_key(name) for name, column in probs.items() if column in whole)}
    same = [column for family in (probs, logits) for name, column in family.items() if name_key(name) in classes]
    bare = map(evidence.find, ("logits", "logit", "probs", "prob", "rawPrediction"))
    used = set(chosen.values())
    return tuple(column for column in (*same, *bare) if column and column not in used)


def _named_scores(evidence: Evidence, decision: str | None) -> ModelColumns | None:
    """The names that the manual gives. Logits lose less to rounding, so they win where a table has both."""
    probs = named_family(evidence, "prob")
    logits = named_family(evidence, "logit")
    bare_probs = evidence.find("probs", "prob")
    bare_logits = evidence.find("logits", "logit")
    if whole := set(summing_to_one(evidence, list(probs.values()))):
        probs = {name: column for name, column in probs.items() if column in whole}
    if probs and probs.keys() <= logits.keys():
        kind = "logits"
        family = {name: logits[name] for name in (probs if whole else logits)}
    elif bare_logits:
        kind = "logits"
        family = {"": bare_logits}
    elif whole:
        kind = "probs"
        family = probs
    elif bare_probs and len(logits) < 2:
        kind = "probs"
        family = {"": bare_probs}
    elif probs or logits:
        # Nothing but their names shows that these are scores, and an input can be named so too.
        kind, family = ("logits", logits) if len(logits) >= len(probs) else ("probs", probs)
        if _are_inputs(evidence, family, decision):
            return None
    else:
        return None
    return ModelColumns(kind, family, spare=_other_forms(evidence, family))


def _are_inputs(evidence: Evidence, family: Family, decision: str | None) -> bool:
    if decision and name_key(decision) in DECISIONS[:2] and not _holds_classes(evidence, decision):
        return True
    names = evidence.names(evidence.label, decision)
    unseen = [name for name in family if name_key(name) not in names]
    if len(unseen) == len(family):
        if any(set(other.values()).isdisjoint(family.values()) for other in found_families(evidence, names)):
            return True
        rival = evidence.find(*PROBABILITIES, "score", "scores", "confidence")
        if rival and (evidence.shares(rival) is not None or _cells.holds_lists(evidence.table[rival])):
            raise AmbiguousError(
                f"either {listing(family.values())} or {rival!r} could be the model's score. Name it with --score."
            )
    odd = [name for name in unseen if not name.isdecimal()]
    rest = sorted(family.keys() - set(odd))
    if names and odd and len(rest) > 1 and (numbered(rest) or _stands_apart(evidence, family, odd, rest)):
        raise AmbiguousError(
            f"{listing(family[name] for name in odd)} could be a class's score or an input. Name the score columns "
            "with --scores."
        )
    return False


def _stands_apart(evidence: Evidence, family: Family, odd: list[str], rest: list[str]) -> bool:
    """Whether a class that no row has would often be predicted, by a score that the others do not explain."""
    columns = [evidence.numbers(family[name]) for name in (*odd, *rest)] if len(odd) <= 2 else [None]
    if any(values is None for values in columns):
        return False
    matrix = np.column_stack([np.asarray(values) for values in columns])
    matrix = matrix[np.isfinite(matrix).all(axis=1)]
    if len(matrix) < max(ENOUGH_ROWS, 5 * len(rest)) or np.mean(matrix.argmax(axis=1) < len(odd)) < 0.1:
        return False
    own, others = np.split(matrix - matrix.mean(axis=0), [len(odd)], axis=1)
    unexplained = own - others @ np.linalg.lstsq(others, own)[0]
    return bool((unexplained.var(axis=0) > 0.5 * own.var(axis=0)).any())


def _other_scores(evidence: Evidence, decision: str | None) -> ModelColumns | None:
    """Scores as other tools name them."""
    if decision and not _holds_classes(evidence, decision):
        return None
    embedded = evidence.find("embeddings", "embedding") or any(map(_DIMENSION.fullmatch, evidence.free))
    if embedded and not decision and not evidence.label:  # An encoder's table, whose other columns may be anything.
        return None
    families = found_families(evidence, evidence.names(evidence.label, decision))
    if len(families) > 1:
        first, second = (listing(family.values(), 2) for family in families[:2])
        raise AmbiguousError(f"either {first} or {second} could be the model's scores. Name them with --scores.")
    if families:
        return ModelColumns("probs", families[0], spare=_other_forms(evidence, families[0]))
    column = evidence.find(*PROBABILITIES)
    if column and (evidence.shares(column) is not None or _cells.holds_lists(evidence.table[column])):
        return ModelColumns("probs", {"": column}, spare=_other_forms(evidence, {"": column}))
    if (column := evidence.find("confidence")) and decision and evidence.shares(column) is not None:
        return _with_confidence(evidence, column, decision)
    return _label_and_score(evidence, [*evidence.free, *filter(None, [decision])])


def _label_and_score(evidence: Evidence, columns: list[str]) -> ModelColumns | None:
    """PyCaret and transformers write the predicted class as ``<x>label``, and its probability as ``<x>score``."""
    for column in columns:
        if column.lower().endswith("score") and evidence.shares(column) is not None:
            decision = find_column(f"{column[:-5]}label", columns)
            if decision:
                return _with_confidence(evidence, column, decision)
    return None


def _decision_beside(evidence: Evidence, score: str) -> str | None:
    """The twin of a column ``<x>score``. With ``--label`` naming another, a column ``label`` may be one."""
    return evidence.find(*([f"{score[:-5]}label"] if score.lower().endswith("score") else []), "label")


def _with_confidence(evidence: Evidence, column: str, decision: str | None) -> ModelColumns:
    if (decision := decision or _decision_beside(evidence, column)) is None:
        raise AmbiguousError(f"{column!r} is the confidence in a predicted class. Name its column with --prediction.")
    return ModelColumns("confidence", {"": column}, decision, decides=True)


def _is_confidence(evidence: Evidence, column: str, decision: str | None) -> bool:
    """Whether a lone score is that of whichever class was predicted, and not that of one fixed class."""
    scores = evidence.shares(column)
    if scores is None:
        return False
    if decision is None:
        _check_fixed_class(evidence, column, scores)
        return False
    decided = np.where(np.isnan(scores), "", evidence.keys(decision))
    sides = [scores[decided == name] for name in sorted(set(decided.tolist()) - {""})]
    if not _holds_classes(evidence, decision):
        return False
    classes = max(2, len(evidence.names(evidence.label, decision) - {"-1"}))
    if np.nanmin(scores) < 1 / classes - 0.01:  # The likeliest class cannot have less.
        return False
    if classes > 2 or name_key(column) in ("confidence", "prediction score"):
        return True
    if len(sides) == 2:
        # A threshold above one half also gives high scores to both classes, but it parts them cleanly.
        return bool(sides[0].max() >= sides[1].min() and sides[1].max() >= sides[0].min())
    all_negative = len(sides) == 1 and any(pair[0] in decided for pair in PAIRS)
    if all_negative and len(scores) >= ENOUGH_ROWS and np.nanstd(scores) > 0 and not evidence.options.positive:
        raise _which_score(column)
    return False


def _check_fixed_class(evidence: Evidence, column: str, scores: np.ndarray) -> None:
    """Confidences start at one half, and are high for both classes alike."""
    if evidence.label is None or evidence.options.positive or not 0.5 <= np.nanmin(scores) < 0.6:
        return
    labels = evidence.keys(evidence.label)
    sides = [scores[labels == name] for name in evidence.names(evidence.label)]
    alike = len(sides) == 2 and all(len(side) >= ENOUGH_ROWS and np.nanmedian(side) > 0.75 for side in sides)
    if alike and name_key(column) not in ("prob", "probs") and not _CLASS_COLUMN.fullmatch(column):
        raise _which_score(column)


def _which_score(column: str) -> InputError:
    return AmbiguousError(
        f"{column!r} is at least 0.5 in every row, so it could be the confidence in the predicted class. If so, give "
        f"--confidence {column} with --prediction COLUMN. If it is one class's probability, give --positive CLASS."
    )


def _holds_classes(evidence: Evidence, column: str) -> bool:
    """Names or whole numbers, unless the user has said otherwise."""
    if declared := evidence.options.type_of(column):
        return declared == "category"
    if name_key(column) in VALUES:
        return False
    if (values := evidence.numbers(column)) is not None:
        return bool((np.nan_to_num(values) % 1 == 0).all())
    # Numbers with a few slips are refused by row later, and not taken for names.
    text = _cells.without_gaps(evidence.table[column]).drop_null()
    numeric = max(np.mean(_cells.spelled_as_number(text, mark)) for mark in ".,") if len(text) else 0
    return not _cells.holds_lists(evidence.table[column]) and bool(numeric < 0.5)


def _without_scores(evidence: Evidence, column: str | None) -> ModelColumns:
    """Predictions alone are a regressor's values or a classifier's decisions."""
    if column is None:
        return ModelColumns()
    declared = evidence.options.type_of(column)
    values = evidence.numbers(column)
    if declared or values is None:
        return ModelColumns(prediction=column, decides=_holds_classes(evidence, column))
    if name_key(column) in VALUES or evidence.find("std", "quantiles", "member_predictions"):
        return ModelColumns(prediction=column)
    predicted = evidence.names(column)
    labels = evidence.names(evidence.label)
    if labels | predicted == {"0", "1"} and (len(values) >= 10 or not _is_number(evidence, column)):
        return ModelColumns(prediction=column, decides=True)
    many = len(values) >= ENOUGH_ROWS
    two_classes = len(labels) == 2 and (labels in ({"0", "1"}, {"-1", "1"}) or not _is_number(evidence, evidence.label))
    if many and two_classes and not _holds_classes(evidence, column):
        raise AmbiguousError(
            f"the labels are two classes, but {column!r} holds other numbers. If it is a probability, give --score "
            f"{column}. If this is a regression, give --type {column}=number."
        )
    if many and _look_like_codes(evidence, column, predicted, labels):
        raise AmbiguousError(
            f"{column!r} holds whole numbers, which could be classes or values. Give --type {column}=category for a "
            f"classifier, or --type {column}=number for a regressor."
        )
    return ModelColumns(prediction=column)


def _is_number(evidence: Evidence, column: str | None) -> bool:
    return column is not None and evidence.numbers(column) is not None and str(evidence.table[column].type) != "bool"


def _look_like_codes(evidence: Evidence, column: str, predicted: set[str], labels: set[str]) -> bool:
    if len(predicted) < 2 or not all(name.lstrip("-").isdecimal() for name in predicted | labels):
        return False
    if len(predicted | labels) <= min(MOST_CODES, len(evidence.table) / 5):
        return True
    return evidence.label is not None and bool(np.mean(evidence.keys(column) == evidence.keys(evidence.label)) > 0.3)
