"""What a model relies on: shortcuts, slices where it errs, and concepts."""

from deadreckon.workflows.explain._explain import Explanation, explain

__all__ = ["Explanation", "explain"]
