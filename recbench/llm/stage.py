"""The tuning stage, apart from the code that words its prompts. Importing this loads no torch."""

from pathlib import Path
from typing import Any

from recbench.cache.stages import Stage
from recbench.llm.job import TuningJob
from recbench.model import Context


def tuned_adapter(job: TuningJob, context: Context) -> Stage:
    def make(folder: Path) -> dict[str, Any]:
        from recbench.llm.tuning import tune

        return tune(job, context.seed, context.device, folder)

    # Keyed by the prompts themselves, not by who wrote them, so that models share stages.
    return context.stages.build("tuning", make, inputs=job.inputs(), shared=True)
