"""From a model's outputs and its owner's objective to a verdict: ``Assessor(reference, objective).assess(target)``."""

from deadreckon.assessment._anomaly_details import AnomalyDetails as AnomalyDetails
from deadreckon.assessment._anomaly_details import FlaggedRow as FlaggedRow
from deadreckon.assessment._anomaly_details import anomaly_details as anomaly_details
from deadreckon.assessment._answer_details import AnswerDetails as AnswerDetails
from deadreckon.assessment._answer_details import answer_details as answer_details
from deadreckon.assessment._assessor import Assessment, Assessor
from deadreckon.assessment._chances import chance_right, class_chances
from deadreckon.assessment._checks import Check
from deadreckon.assessment._counts import Counter, Counts
from deadreckon.assessment._design import design_for
from deadreckon.assessment._findings import Finding
from deadreckon.assessment._judgement import LEVELS, Basis, Judgement, Level, worst
from deadreckon.assessment._objective import Objective, ObjectiveOptions
from deadreckon.assessment._pictures import Pictures, pictures_of
from deadreckon.assessment._record import (
    AuditRecord,
    Calibration,
    ClassFigures,
    Goal,
    GroupFigures,
    NotableRow,
    Thresholds,
)
from deadreckon.assessment._sample import Sample, fingerprint
from deadreckon.assessment._set_details import ClassRow as ClassRow
from deadreckon.assessment._set_details import SetDetails as SetDetails
from deadreckon.assessment._set_details import set_details as set_details
from deadreckon.assessment._sheet import read_sheet as read_sheet
from deadreckon.assessment._sheet import write_sheet
from deadreckon.assessment._trade_off import OperatingPoint, TradeOff

__all__ = [
    "LEVELS",
    "Assessment",
    "Assessor",
    "AuditRecord",
    "Basis",
    "Calibration",
    "Check",
    "ClassFigures",
    "Counter",
    "Counts",
    "Finding",
    "Goal",
    "GroupFigures",
    "Judgement",
    "Level",
    "NotableRow",
    "Objective",
    "ObjectiveOptions",
    "OperatingPoint",
    "Pictures",
    "Sample",
    "Thresholds",
    "TradeOff",
    "chance_right",
    "class_chances",
    "design_for",
    "fingerprint",
    "pictures_of",
    "worst",
    "write_sheet",
]
