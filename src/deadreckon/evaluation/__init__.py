"""Cheaper evaluation: a benchmark's score from a few items, faulty items, and the quality of a data set."""

from deadreckon.evaluation._disco import Disco
from deadreckon.evaluation._fidelity import Fidelity, fidelity
from deadreckon.evaluation._items import ItemReview, review_items
from deadreckon.evaluation._scores import marks as marks

__all__ = ["Disco", "Fidelity", "ItemReview", "fidelity", "review_items"]
