"""What each forked command would otherwise import again. Nothing here may start a thread."""

import gc
import importlib

import pytest

from recbench.core.quiet import quiet_libraries
from support.reports import skip_figures

_MODULES = """recbench.cli.interop recbench.cli.studies recbench.experiment.run
recbench.audits.running recbench.screening.running
recbench.llm.tuning recbench.backbones.local.model recbench.training.loop recbench.reporting.html
recbench.reporting.views.study.sections mlflow.store.tracking.sqlalchemy_workspace_store
mlflow.store.model_registry.sqlalchemy_workspace_store
transformers.models.gpt_neox.modeling_gpt_neox distributed"""

with quiet_libraries():
    for module in _MODULES.split():
        importlib.import_module(module)
    importlib.import_module("recbench.studies.workers.worker").own_code()
    importlib.import_module("support.memos").remember_lookups(pytest.MonkeyPatch())
skip_figures(pytest.MonkeyPatch())
gc.freeze()
