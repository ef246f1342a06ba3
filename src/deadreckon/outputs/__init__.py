"""A model's outputs on some rows: checked once, then immutable."""

from deadreckon.outputs._align import Schema as Schema
from deadreckon.outputs._align import align, concatenate
from deadreckon.outputs._decisions import SLACK as SLACK
from deadreckon.outputs._decisions import follows_top_class as follows_top_class
from deadreckon.outputs._fields import check_times as check_times
from deadreckon.outputs._fields import check_width as check_width
from deadreckon.outputs._labels import NEW_CLASS as NEW_CLASS
from deadreckon.outputs._labels import UNKNOWN, UNLABELLED
from deadreckon.outputs._labels import are_signs as are_signs
from deadreckon.outputs._labels import as_texts as as_texts
from deadreckon.outputs._labels import classes_from_labels as classes_from_labels
from deadreckon.outputs._labels import distinct as distinct
from deadreckon.outputs._labels import find_names as find_names
from deadreckon.outputs._labels import name_key as name_key
from deadreckon.outputs._labels import resolve_labels as resolve_labels
from deadreckon.outputs._labels import text_of as text_of
from deadreckon.outputs._mismatch import check_matching as check_matching
from deadreckon.outputs._order import canonical_order as canonical_order
from deadreckon.outputs._order import drawn_rows as drawn_rows
from deadreckon.outputs._order import geometry_rows as geometry_rows
from deadreckon.outputs._order import working_rows as working_rows
from deadreckon.outputs._outputs import MEMBER_FIELDS as MEMBER_FIELDS
from deadreckon.outputs._outputs import ROW_FIELDS as ROW_FIELDS
from deadreckon.outputs._outputs import Outputs
from deadreckon.outputs._outputs import check_outputs as check_outputs
from deadreckon.outputs._pictures import read_pixels as read_pixels
from deadreckon.outputs._rare import shareable_space as shareable_space
from deadreckon.outputs._row_arrays import InBlock as InBlock
from deadreckon.outputs._row_arrays import RowArray as RowArray
from deadreckon.outputs._row_arrays import as_objects as as_objects
from deadreckon.outputs._space import Space as Space
from deadreckon.outputs.tasks import GRADES as GRADES
from deadreckon.outputs.tasks import TASKS as TASKS
from deadreckon.outputs.tasks import CountedTask as CountedTask
from deadreckon.outputs.tasks import Items as Items
from deadreckon.outputs.tasks import Masks as Masks
from deadreckon.outputs.tasks import SetTask as SetTask
from deadreckon.outputs.tasks import Task as Task
from deadreckon.outputs.tasks import Tokens as Tokens
from deadreckon.outputs.tasks import row_f1 as row_f1
from deadreckon.outputs.tasks import set_task_of as set_task_of
from deadreckon.outputs.tasks import task_of as task_of
from deadreckon.outputs.tasks import words_of as words_of

__all__ = ["UNKNOWN", "UNLABELLED", "Outputs", "align", "concatenate"]
