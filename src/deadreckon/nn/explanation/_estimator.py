"""A scikit-learn classifier as a module, for the attributions that need only its predictions."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from deadreckon._base.errors import InputError, UnsupportedError, import_extra

FLOOR = 1e-12
"""Trees give probabilities of exactly 0."""


class OnCells(nn.Module):
    """Its inputs are positions: each says which row of the table a cell is copied from.

    So the estimator sees its own kind of table, with any texts, categories and gaps.
    """

    def __init__(self, estimator: Any, table: Any) -> None:
        super().__init__()
        if not hasattr(estimator, "predict_proba"):
            raise UnsupportedError(
                f"Give a PyTorch module, or a classifier with predict_proba, not a {type(estimator).__name__}."
            )
        self.estimator = estimator
        self.table = table if hasattr(table, "iloc") else np.asarray(table)
        if self.table.ndim != 2 or not len(self.table):
            raise InputError("Give the classifier a pandas data frame, or an array with one row for each input.")

    def inputs_and_baseline(self) -> tuple[Tensor, Tensor]:
        """The baseline is each column's median, or its commonest value if it holds no numbers."""
        pandas = import_extra("pandas", "explain")
        inputs = []
        baseline = []
        for _, column in pandas.DataFrame(self.table).items():
            codes = pandas.factorize(column, use_na_sentinel=False)[0]
            first_rows = np.unique(codes, return_index=True)[1]
            known = np.flatnonzero(column.notna())
            if len(known) and pandas.api.types.is_numeric_dtype(column):
                ranked = known[np.argsort(column.to_numpy()[known], kind="stable")]
                typical = codes[ranked[len(ranked) // 2]]
            else:
                typical = np.bincount(codes).argmax()
            inputs.append(first_rows[codes])
            baseline.append(first_rows[typical])
        return torch.tensor(np.column_stack(inputs)).double(), torch.tensor(np.array(baseline)).double()

    def forward(self, positions: Tensor) -> Tensor:
        rows = positions.round().long().numpy()
        if isinstance(self.table, np.ndarray):
            cells = np.take_along_axis(self.table, rows, axis=0)
        else:
            columns = [self.table.iloc[own, at].reset_index(drop=True) for at, own in enumerate(rows.T)]
            cells = import_extra("pandas", "explain").concat(columns, axis=1)
        return torch.tensor(self.estimator.predict_proba(cells)).double().clamp(min=FLOOR).log()
