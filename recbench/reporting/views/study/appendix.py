"""The end of a report's page: case studies, and how to repeat its runs."""

import shlex

from recbench.analysis.analysis import Analysis
from recbench.analysis.conditions import ARMS, Condition
from recbench.reporting.blocks import Block, KeyValues, Section, Text, asides, folded, gallery
from recbench.reporting.sharing import as_installed
from recbench.reporting.views.cases import row_cards, user_cards
from recbench.results.evaluation import Case
from recbench.results.files import CONFIG
from recbench.store.reading import StoredRun


def case_studies(analysis: Analysis) -> Section:
    def cards(run: StoredRun, rows: list[Case]) -> list[Section]:
        return user_cards(run.result, run.user_cases, rows) or row_cards(rows)

    sets = {
        f"{each.model}, {each.setting}, seed {each.seeds[0]}": own
        for each, rows in analysis.cases.items()
        if (own := cards(each.runs[0], rows))
    }
    return gallery("Case studies", "Each set comes from the first seed.", sets)


def how_it_was_run(analysis: Analysis) -> Section:
    studies, audits = analysis.studies, analysis.audited
    cells = {cell for folder, study in studies.items() for cell in study.members(folder)}
    commands = [study.command for study in studies.values()]
    commands += [_command(run) for run in analysis.runs if run.folder not in cells]
    commands += [
        as_installed(audit.result.command) for audit in audits if audit.folder not in cells
    ]
    failed = (f"Failed: {f.label}: {f.error}" for study in studies.values() for f in study.failed)
    blocks: list[Block] = [Text("\n".join(commands), "code")]
    blocks += asides(failed)
    for audit in audits:
        said = " ".join(audit.result.verdict), f"Its own page is {audit.result.report}."
        blocks.append(folded(f"{audit.name}, {audit.setting}: its own audit", *map(Text, said)))
    return Section("How it was run", [*blocks, *map(_settings, analysis.conditions)])


def _settings(condition: Condition) -> Section:
    lines = {"seeds": ", ".join(map(str, condition.seeds)), "device": condition.result.device}
    for part, facts in (condition.facts | {"version": condition.result.versions}).items():
        lines |= {f"{part}.{name}".removeprefix("ground."): own for name, own in facts.items()}
    return folded(f"{condition.model}, {condition.setting}: all settings", KeyValues(lines))


def _command(run: StoredRun) -> str:
    words, result = ["eval", "--config", str(run.folder / CONFIG)], run.result
    if result.is_outside:
        files = [result.settings.model.options.get(key) for key in ("export", *ARMS)]
        flags = {"--channel": result.channel, "--name": result.model.partition("-")[2]}
        words = ["score", *filter(None, files)]
        words += [word for flag, value in flags.items() if value for word in (flag, value)]
    return shlex.join(["recbench", *words])
