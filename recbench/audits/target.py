"""What an audit is about: the model, and the files that it is asked for, looked up and checked."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from recbench.backbones.backbone import Backbone, resolve_backbone
from recbench.backbones.endpoint.identity import Endpoint, resolve_endpoint
from recbench.backbones.hardware import check_hardware
from recbench.backbones.language_model import LanguageModel
from recbench.backbones.opening import open_model
from recbench.backbones.options import BackboneOptions
from recbench.core.errors import InputError
from recbench.core.options import Choice
from recbench.core.registry import Registry, with_defaults
from recbench.data.loading import choose_dataset, load_dataset
from recbench.data.table import Dataset, Interactions
from recbench.detection.options import FEWEST_ROWS, AuditSettings
from recbench.detection.probe import Probe
from recbench.detection.probe_set import ProbeSet, sample_lines
from recbench.detection.scoring import ChosenDetector, resolve_detectors, written_out
from recbench.experiment.request import Frames
from recbench.store.workspace import Workspace

if TYPE_CHECKING:
    from recbench.training.devices import Device

_USUAL_PROBES = [Choice(name=name) for name in ("item", "user", "interaction")]


@dataclass(frozen=True)
class AuditTarget:
    settings: AuditSettings
    """With every plugin's defaults filled in, and the backbones' revisions."""
    dataset: Dataset
    data: Interactions
    samples: list[ProbeSet]
    """For each probe, the lines that it and the detectors are asked about."""
    unavailable: dict[str, str]
    """Why a usual probe cannot run."""
    detectors: list[ChosenDetector]
    model: Backbone | Endpoint
    reference: Backbone | None
    device: "Device"

    @property
    def name(self) -> str:
        return self.model.source if isinstance(self.model, Backbone) else self.model.model

    @property
    def called(self) -> str | None:
        """The data set's name in prompts."""
        return self.samples[0].dataset

    def open_models(self, workspace: Workspace) -> tuple[LanguageModel, LanguageModel | None]:
        """The audited model and the reference, with no weights loaded."""
        place = self.device.name, workspace.stages.with_name("replies"), self.settings.seed
        reference = open_model(self.reference, *place) if self.reference else None
        return open_model(self.model, *place), reference


def prepare_target(settings: AuditSettings, frames: Frames, registry: Registry) -> AuditTarget:
    """The quick checks come first, and an endpoint is contacted last."""
    options = settings.audit
    if settings.endpoint.model and not settings.endpoint.url:
        raise InputError(f"{settings.endpoint.model} needs a server. Name it with --endpoint URL.")
    chosen = [registry.resolve("probe", each, "probe") for each in options.probes or _USUAL_PROBES]
    probes = [plugin(own) for plugin, own in chosen]
    if len({probe.name for probe in probes}) < len(probes):
        raise InputError("audit.probes names a probe twice. Run an audit for each of its settings.")
    detectors = resolve_detectors(options, registry)
    dataset = choose_dataset(settings.dataset, frames, registry)
    data = load_dataset(dataset)
    samples, left_out = _samples(probes, dataset, data, settings)
    if left_out and (options.probes or not samples):
        raise InputError(" ".join(f"No {name}: {why}" for name, why in left_out.items()))

    from recbench.training.devices import choose_device

    device = choose_device(settings.device, settings.threads)
    if options.reference or not settings.endpoint.url:
        check_hardware(settings.backbone, device.name)
    reference = None
    if options.reference:
        own = {"name": options.reference, "max_tokens": BackboneOptions().max_tokens}
        reference = resolve_backbone(settings.backbone.model_copy(update=own))
        options = options.model_copy(update={"reference": reference.pinned_name})
    ran = [with_defaults(each.probe) for each in samples]
    named = list(map(written_out, options.detectors, detectors))
    complete = {
        "dataset": with_defaults(dataset),
        "audit": options.model_copy(update={"probes": ran, "detectors": named}),
    }
    model: Backbone | Endpoint
    if settings.endpoint.url:
        model = resolve_endpoint(settings.endpoint)
        complete["endpoint"] = settings.endpoint.model_copy(update={"model": model.model})
    else:
        model = resolve_backbone(settings.backbone)
        complete["backbone"] = settings.backbone.model_copy(update={"name": model.pinned_name})
    full = settings.model_copy(update=complete)
    return AuditTarget(full, dataset, data, samples, left_out, detectors, model, reference, device)


def _samples(
    probes: list[Probe], dataset: Dataset, data: Interactions, settings: AuditSettings
) -> tuple[list[ProbeSet], dict[str, str]]:
    options, samples, unavailable = settings.audit, [], {}
    called = options.name or dataset.public_name or None
    for probe in probes:
        if (listing := dataset.listing(probe.file, data)) is None:
            cure = " Name its titles with --items." if probe.file == "items" else ""
            unavailable[f"{probe.name} probe"] = f"the data has no file of {probe.file}.{cure}"
        elif len(listing) < FEWEST_ROWS + options.examples:
            unavailable[f"{probe.name} probe"] = (
                f"the file of {probe.file} has {len(listing)} lines, and a probe needs "
                f"{FEWEST_ROWS} beside its {options.examples} examples."
            )
        else:
            listing = replace(listing, table=listing.table.reset_index(drop=True))
            lines = sample_lines(len(listing), options, settings.seed, probe.file)
            samples.append(ProbeSet(probe, listing, lines, options.strategies[0], called, options))
    return samples, unavailable
