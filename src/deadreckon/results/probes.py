"""What ``probe`` found, and how two of its runs differ."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from deadreckon._base.methods import Method
from deadreckon.paired import Gate

if TYPE_CHECKING:
    from deadreckon.probing import Finding, FindingChange


@dataclass(frozen=True)
class ProbeRecord:
    model: str
    findings: tuple[Finding, ...]
    methods_used: tuple[Method, ...]
    command: str = "probe"

    def having(self, status: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == status]


@dataclass(frozen=True)
class ProbeDifference:
    old: str
    new: str
    changes: tuple[FindingChange, ...]
    gate: Gate
