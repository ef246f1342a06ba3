"""``save`` and ``load`` for this family's fitted methods."""

from typing import Self

from deadreckon._base.fitted import Fitted, NotFittedError
from deadreckon.io import PathLike, load_object, save_object


class Stored(Fitted):
    def save(self, path: PathLike) -> None:
        """Write one file, atomically. Nothing is pickled."""
        if not any(name.endswith("_") for name in vars(self)):
            raise NotFittedError(f"{type(self).__name__} is not fitted yet: call fit first.")
        save_object(path, self)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what ``save`` wrote."""
        return load_object(path, cls)
