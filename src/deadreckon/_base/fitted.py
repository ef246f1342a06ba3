"""The scikit-learn habit that every fitted method shares."""

import copy
import inspect
from typing import TYPE_CHECKING, Any, Self


class NotFittedError(ValueError, AttributeError):
    """A method was used before ``fit``."""


class Fitted:
    """Gives a readable ``repr``, and a clear error when a learned attribute (ending in ``_``) is read before fit."""

    def __repr__(self) -> str:
        options = (f"{k}={v!r}" for k, v in vars(self).items() if not k.startswith("_") and not k.endswith("_"))
        return f"{type(self).__name__}({', '.join(options)})"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as ``sklearn.clone`` asks for them."""
        parameters = inspect.signature(type(self)).parameters.values()
        return {p.name: getattr(self, p.name) for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}

    def set_params(self, **changes: Any) -> Self:
        """They are checked as the constructor checks them."""
        vars(self).update(vars(type(self)(**self.get_params() | changes)))
        return self

    def __sklearn_clone__(self) -> Self:
        """Constructors here check and convert their arguments, which scikit-learn's own way of cloning forbids."""
        return type(self)(**copy.deepcopy(self.get_params()))

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            learned = name.endswith("_") and not name.endswith("__")
            if learned and not any(key.endswith("_") for key in vars(self)):
                raise NotFittedError(f"{type(self).__name__} is not fitted yet: call fit first.")
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
