"""What each forked command would otherwise import again. Nothing here may start a thread."""

import gc
import importlib

from recbench.runs.quiet import quiet_libraries

_MODULES = """recbench.cli recbench.runs.pair recbench.audits.running recbench.screening.running
recbench.llm.tuning recbench.llm.local recbench.training.loop recbench.report.page
recbench.findings.sections mlflow.store.tracking.sqlalchemy_workspace_store
mlflow.store.model_registry.sqlalchemy_workspace_store
transformers.models.gpt_neox.modeling_gpt_neox"""

with quiet_libraries():
    for module in _MODULES.split():
        importlib.import_module(module)
    importlib.import_module("recbench.studies.worker").own_code()
gc.freeze()
