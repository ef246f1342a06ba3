"""Examples, names and accuracies, by which a person can judge a finding."""

from collections.abc import Sequence

import numpy as np

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import binomial_interval
from deadreckon.concepts import Vocabulary
from deadreckon.outputs import Outputs, canonical_order
from deadreckon.results.explanation import ClassSides, Example, FoundShortcut, Side, Slice, Value
from deadreckon.sampling import independent_size, unit_codes
from deadreckon.shortcuts import ErrorSlice, Shortcut

EXAMPLES = 4
COLUMNS = 4
LONGEST_TEXT = 300


class Evidence:
    """Rows are given as positions in the reference."""

    def __init__(self, reference: Outputs, rng: np.random.Generator) -> None:
        self.reference = reference
        self.labels = reference._require("labels")
        self.label_names = reference.label_names
        self.units = unit_codes(reference)
        self.shuffled = canonical_order(reference, by_labels=True)[rng.permutation(len(reference))]

    def accuracy(self, rows: Array) -> Interval:
        if not len(rows):
            return binomial_interval(0, 0)
        size = independent_size(self.units[rows])
        return binomial_interval(size * np.mean(self.reference.predictions[rows] == self.labels[rows]), size)

    def examples(self, rows: Array, names: Sequence[str], most: int = EXAMPLES) -> tuple[Example, ...]:
        """``names`` are those of the finding. The columns that they mention are shown first."""

        def field(values: Array | None, row: int) -> str | None:
            return None if values is None else str(values[row])

        def cell(row: int, column: str) -> str:
            value = reference._require("features")[row, reference.feature_names.index(column)]
            if np.isnan(value):
                return f"{column} is missing"
            if column in reference.categories:
                return f"{column} = {reference.categories[column][int(value)]}"
            return f"{column} = {value:.6g}"

        reference = self.reference
        named = [column for name in names for column in reference.feature_names if name.startswith(f"{column} ")]
        columns = list(dict.fromkeys([*named, *reference.feature_names]))[:COLUMNS]
        return tuple(
            Example(
                row=int(row),
                id=field(reference.ids, row),
                label=str(self.label_names[row]),
                prediction=reference.classes[reference.predictions[row]],
                text=(field(reference.texts, row) or "")[:LONGEST_TEXT] or None,
                path=field(reference.paths, row),
                columns=tuple(cell(row, column) for column in columns),
            )
            for row in rows[:most]
        )

    def of_shortcut(self, shortcut: Shortcut, number: int) -> FoundShortcut:
        """Examples are drawn at random from each side, so that they do not flatter the finding."""
        rows = self.shuffled[shortcut._held_out_values[self.shuffled] >= 0]
        values = shortcut._held_out_values[rows]
        labels = self.labels[rows]
        usual = shortcut.usual
        against = values != np.array(list(usual.values()))[labels]
        vocabulary = Vocabulary(self.reference.take(rows))

        def value(code: int) -> Value:
            classes = tuple(name for name in usual if usual[name] == code)
            return Value(code, classes, vocabulary.names(1.0 * (values == code), within=labels))

        described = tuple(map(value, sorted(set(usual.values()))))
        names = [name for own in described for name in own.names[:2]]

        def side(chosen: Array) -> Side:
            return Side(int(chosen.sum()), self.accuracy(rows[chosen]), self.examples(rows[chosen], names))

        return FoundShortcut(
            number=number,
            share_against=float(against.mean()),
            accuracy_with=self.accuracy(rows[~against]),
            accuracy_against=self.accuracy(rows[against]),
            p_value=shortcut.test.p_value,
            recognisable=shortcut.test.recognisable,
            mirrors_decision=shortcut.test.mirrors_decision,
            values=described,
            classes=tuple(
                ClassSides(name, usual[name], side((labels == at) & ~against), side((labels == at) & against))
                for at, name in enumerate(usual)
                if (labels == at).any()
            ),
        )

    def of_slice(self, found: ErrorSlice) -> Slice:
        rows = np.concatenate([found.rows, found.others])
        names = Vocabulary(self.reference.take(rows)).names(1.0 * np.isin(rows, found.rows))
        inside = self.accuracy(found.rows)
        elsewhere = self.accuracy(found.others).value
        examples = self.examples(found.rows, names, 2 * EXAMPLES)
        return Slice(found.method, len(found.rows), inside, elsewhere, names, examples)
