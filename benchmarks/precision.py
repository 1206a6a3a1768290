"""The errors that the precision check finds in real backbones, on the quick preset's prompts.

`.venv/bin/python benchmarks/precision.py [BACKBONE]...`. One short leak is trained in fp32, and
then loaded in each reduced precision.
"""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from recbench.backbones.backbone import resolve_backbone
from recbench.backbones.local import precision
from recbench.backbones.local.finetuning import Finetuning, train_adapter
from recbench.backbones.options import BackboneOptions
from recbench.backbones.prompt import NO, YES
from recbench.cache.stages import Stage, StageCache
from recbench.core.quiet import quiet_libraries
from recbench.core.registry import Registry
from recbench.experiment.prepare import prepare_experiment
from recbench.llm import Lora
from recbench.llm.batch import PromptBatch
from recbench.llm.prompts import like_prompts
from recbench.llm.tuning import check_scores
from recbench.model import Context
from recbench.settings import resolve_settings
from recbench.training import Training

BACKBONES = "EleutherAI/pythia-14m", "HuggingFaceTB/SmolLM2-135M-Instruct"
REDUCED = {"precision": "fp16"}, {"precision": "bf16"}, {"precision": "bf16", "four_bit": True}
ROWS = 32
TOLERANCE = BackboneOptions.model_fields["tolerance"].default
LORA, TRAINING = Lora(layers="attention"), Training(epochs=3, batch_size=8, learning_rate=2e-4)


def measure(name: str, scratch: Path) -> None:
    experiment = prepare_experiment(
        resolve_settings(None, {"model": "mostpop"}, {}), {}, Registry()
    )
    rows = experiment.rows.labelled("test").sample(ROWS, random_state=0)
    prompts = like_prompts(rows)
    texts = [(p, YES if label else NO) for p, label in zip(prompts, rows["label"], strict=True)]
    (trained := scratch / "fp32").mkdir()
    train_adapter(
        Finetuning(resolve_backbone(BackboneOptions(name=name)), LORA, TRAINING, 0, texts),
        "cpu",
        trained,
    )
    for reduced in REDUCED:
        clean = resolve_backbone(BackboneOptions(name=name, tolerance=1e9, **reduced))
        # An adapter is refused by any backbone but the one that its card names.
        folder = shutil.copytree(trained, scratch / clean.key)
        card = json.loads((folder / "recbench.json").read_text()) | {"backbone": clean.key}
        (folder / "recbench.json").write_text(json.dumps(card))
        dirty = clean.with_adapter(Stage("leak", clean.key, folder, {}, reused=False))
        place = "cpu", StageCache(scratch)
        errors = precision.check_backbone(clean, *place)
        context = Context(0, place[0], (), (), place[1])
        errors |= check_scores(clean, None, PromptBatch(prompts), "yes-minus-no", context)
        errors |= precision.check_adapter(clean, dirty, texts, *place)
        shares = " | ".join(
            f"**{error:.3f}**" if error > TOLERANCE else f"{error:.3f}" for error in errors.values()
        )
        print(
            f"| {name.partition('/')[2]} | {clean.options.number_format} | {shares} |", flush=True
        )


if __name__ == "__main__":
    print("| Backbone | Held in | Text | Scores | Leak |\n|---|---|---|---|---|")
    for backbone in sys.argv[1:] or BACKBONES:
        with TemporaryDirectory() as scratch, quiet_libraries():
            measure(backbone, Path(scratch))
