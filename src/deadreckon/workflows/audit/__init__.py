"""Did the data change, how, and how good is the model now?"""

from deadreckon.workflows.audit._audit import Report, audit

__all__ = ["Report", "audit"]
