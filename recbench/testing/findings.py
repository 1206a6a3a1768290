"""Running one check at a time, and keeping what each found."""

import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from recbench.core import progress
from recbench.core.errors import RecbenchError
from recbench.core.registry import Plugin

FORMAT = 1


class Skip(Exception):
    """Raised by a check that has nothing to try. It does not count as passed."""


@dataclass(frozen=True)
class Finding:
    """The outcome of one check, with the reason if it failed or was skipped."""

    check: str
    task: str | None
    status: Literal["passed", "failed", "skipped"]
    reason: str = ""


@dataclass(repr=False)
class Findings:
    """What the checks found in one plugin. False if any of them failed."""

    name: str
    plugin: type[Plugin]
    checks: list[Finding] = field(default_factory=list)
    """Every check, in the order in which they ran."""
    notes: list[str] = field(default_factory=list)
    """What else to know, such as why the checks prove little."""

    @property
    def failures(self) -> list[Finding]:
        """The checks that failed."""
        return [finding for finding in self.checks if finding.status == "failed"]

    def __bool__(self) -> bool:
        return not self.failures

    def __repr__(self) -> str:
        """pytest shows this when `assert check(...)` fails."""
        faults = (f"{fault.check}: {fault.reason}" for fault in self.failures)
        return f"<{self.name}: {' | '.join(dict.fromkeys(faults)) or 'passed'}>"

    def to_dict(self) -> dict[str, Any]:
        """The document that `recbench check --json` prints."""
        return {
            "format": FORMAT,
            "kind": self.plugin.kind,
            "name": self.name,
            "passed": bool(self),
            "checks": [asdict(finding) for finding in self.checks],
            "notes": self.notes,
        }


@dataclass(frozen=True)
class Runner:
    findings: Findings
    task: str | None = None

    def passes(self, name: str, check: Callable[[], object]) -> bool:
        """Run `check`, which fails by raising, and record how it went."""
        try:
            with progress.about(", ".join(filter(None, [self.task, name]))):
                check()
        except (Exception, SystemExit) as error:
            self.ended(name, error)
            return False
        self.findings.checks.append(Finding(name, self.task, "passed"))
        return True

    def ended(self, name: str, error: BaseException) -> None:
        if isinstance(error, Skip):
            finding = Finding(name, self.task, "skipped", str(error))
        else:
            finding = Finding(name, self.task, "failed", _cause(error, self.findings.plugin))
        self.findings.checks.append(finding)

    def in_turn(self, checks: Mapping[str, Callable[[], object]], needed: int = 1) -> None:
        """The first `needed` checks must each pass for the later ones to mean anything."""
        blocker = None
        for place, (name, check) in enumerate(checks.items()):
            if blocker:
                self.ended(name, Skip(f"It must pass '{blocker}' first."))
            elif not self.passes(name, check) and place < needed:
                blocker = name


def _cause(error: BaseException, plugin: type[Plugin]) -> str:
    """The error, with the last line of the plugin's own code that led to it."""
    cause = str(error) if isinstance(error, RecbenchError) else f"{type(error).__name__}: {error}"
    modules = (owner.__module__ for owner in plugin.__mro__)
    own = (module for module in modules if not module.startswith("recbench."))
    files = {getattr(sys.modules.get(module), "__file__", None) for module in own}
    frames = [at for at in traceback.extract_tb(error.__traceback__) if at.filename in files]
    return f"{cause} (at {frames[-1].filename}:{frames[-1].lineno})" if frames else cause
