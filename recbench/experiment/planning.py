"""A dry run: the costly steps of an experiment, and which of them are in the cache."""

from recbench.cache.stages import NotCached
from recbench.core.digests import digest
from recbench.data.rows import Rows
from recbench.experiment.arms import clean_context, dirty_context, run_arm
from recbench.experiment.chosen import Experiment
from recbench.experiment.run import contaminated
from recbench.experiment.search import search_settings
from recbench.model import Context
from recbench.results.study import PlannedStage
from recbench.store.workspace import Workspace


def planned_stages(experiment: Experiment, workspace: Workspace) -> list[PlannedStage]:
    context = clean_context(experiment, workspace.stages)
    context.stages.may_build = False
    model, task, planned = experiment.model, experiment.task, []
    try:
        if experiment.search_space:
            model = search_settings(experiment, context).model
    except NotCached as missing:
        planned.append(PlannedStage("search", str(missing), False))

    def look(name: str, rows: Rows, own: Context) -> None:
        try:
            run_arm(name, model, rows, task, own)
            planned.append(PlannedStage(f"{name} arm", own.stages.used[-1].key, True))
        except NotCached as missing:
            planned.append(PlannedStage(f"{name} arm", str(missing), False))

    look("clean", experiment.rows, context)
    if experiment.leak is None:
        return planned
    before = len(context.stages.used)
    try:
        injection = contaminated(experiment, context)
    except NotCached as missing:
        arm = PlannedStage("dirty arm", digest([planned[-1].key, str(missing)]), False)
        return [*planned, PlannedStage("dirty backbone", str(missing), False), arm]
    trained = context.stages.used[before:]
    planned += [PlannedStage("dirty backbone", each.key, True) for each in trained]
    look("dirty", injection.rows, dirty_context(experiment, context, injection.backbone))
    return planned
