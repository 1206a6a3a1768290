"""The language model that a recommender asks: its arm's backbone, or the run's endpoint."""

from collections.abc import Sequence

from recbench.backbones.language_model import LanguageModel
from recbench.backbones.opening import open_model
from recbench.backbones.prompt import Prompt
from recbench.core.arrays import Floats
from recbench.model import Context


def writer_for(context: Context) -> LanguageModel:
    """Both arms ask an endpoint through one writer, and so spend from one budget."""
    place = context.device, context.replies, context.seed
    if context.endpoint is None:
        assert context.backbone
        return open_model(context.backbone, *place)
    if context.seed not in context.writers:
        context.writers[context.seed] = open_model(context.endpoint, *place)
    return context.writers[context.seed]


def served_scores(prompts: Sequence[Prompt], context: Context) -> Floats:
    from recbench.backbones.endpoint.model import EndpointModel

    writer = writer_for(context)
    assert isinstance(writer, EndpointModel)
    earlier = len(writer.warnings)
    scores = writer.yes_minus_no([prompt.text() for prompt in prompts])
    context.log.versions[:] = writer.versions
    context.log.warnings.extend(writer.warnings[earlier:])
    return scores
