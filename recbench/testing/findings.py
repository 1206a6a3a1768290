"""Running one check at a time, and keeping what each found."""

import sys
import traceback
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from recbench.core import progress
from recbench.core.errors import account
from recbench.core.registry import Plugin
from recbench.testing.contracts.contract import Contract, Skip

FORMAT = 1

_Check = Callable[[], object]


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


def run_contract(contract: Contract, findings: Findings) -> None:
    blocker, task = None, contract.task or None
    for place, name in enumerate(contract.checks):
        check = getattr(contract, name.replace(" ", "_"))
        if blocker:
            findings.checks.append(Finding(name, task, "skipped", blocker))
        elif not passes(findings, name, check, task) and place < contract.needed:
            blocker = f"It must pass '{name}' first."
    findings.notes += filter(None, [contract.note])


def passes(findings: Findings, name: str, check: _Check, task: str | None = None) -> bool:
    """Run `check`, which fails by raising, and record how it went."""
    try:
        with progress.about(", ".join(filter(None, [task, name]))):
            check()
        findings.checks.append(Finding(name, task, "passed"))
    except Skip as reason:
        findings.checks.append(Finding(name, task, "skipped", str(reason)))
    except (Exception, SystemExit) as error:
        findings.checks.append(Finding(name, task, "failed", reason_for(error, findings.plugin)))
    return findings.checks[-1].status == "passed"


def reason_for(error: BaseException, plugin: type[Plugin]) -> str:
    """The error, with the last line of the plugin's own code that led to it."""
    modules = (owner.__module__ for owner in plugin.__mro__)
    own = (module for module in modules if not module.startswith("recbench."))
    files = {getattr(sys.modules.get(module), "__file__", None) for module in own}
    frames = [at for at in traceback.extract_tb(error.__traceback__) if at.filename in files]
    return account(error) + (f" (at {frames[-1].filename}:{frames[-1].lineno})" if frames else "")
