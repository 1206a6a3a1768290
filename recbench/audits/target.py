"""What an audit is about: the model, and the files that it is asked for, looked up and checked."""

from dataclasses import replace

from recbench.backbones.backbone import Backbone, resolve_backbone
from recbench.backbones.endpoint.identity import Endpoint, resolve_endpoint
from recbench.backbones.given_adapter import read_adapter
from recbench.backbones.hardware import check_hardware
from recbench.backbones.language_model import LanguageModel
from recbench.backbones.opening import checked_backbone, open_model
from recbench.backbones.options import BackboneOptions
from recbench.core.errors import InputError
from recbench.core.log import Log
from recbench.core.options import Choice
from recbench.core.registry import Registry, with_defaults
from recbench.data.loading import choose_dataset, load_dataset
from recbench.detection.options import FEWEST_ROWS, AuditOptions, AuditSettings
from recbench.detection.probe import Probe
from recbench.detection.probe_set import ProbeSet, sample_lines
from recbench.detection.scoring import resolve_detectors, written_out
from recbench.experiment.request import Frames
from recbench.store.workspace import Workspace

_USUAL_PROBES = [Choice(name=name) for name in ("item", "user", "interaction")]


class AuditTarget:
    """The quick checks come first, and an endpoint is contacted last.

    Its `settings` have every plugin's defaults filled in, and the backbones' revisions.
    """

    def __init__(self, settings: AuditSettings, frames: Frames, registry: Registry) -> None:
        options, endpoint = settings.audit, settings.endpoint
        if endpoint.model and not endpoint.url:
            raise InputError(f"{endpoint.model} needs a server. Name it with --endpoint URL.")
        self.adapter = read_adapter(settings.backbone)
        probes = _probes(options.probes or _USUAL_PROBES, registry)
        self.detectors = resolve_detectors(options, registry)
        self.dataset = choose_dataset(settings.dataset, frames, registry)
        self.data = load_dataset(self.dataset)
        self.called = options.name or self.dataset.public_name or None
        """The data set's name in prompts."""
        self.samples: list[ProbeSet] = []
        """For each probe, the lines that it and the detectors are asked about."""
        self.unavailable: dict[str, str] = {}
        """Why a usual probe cannot run."""
        for probe in probes:
            self._sample(probe, options, settings.seed)
        if self.unavailable and (options.probes or not self.samples):
            raise InputError(" ".join(f"No {it}: {why}" for it, why in self.unavailable.items()))

        from recbench.training.devices import choose_device

        self.device, self.reference = choose_device(settings.device, settings.threads), None
        if options.reference or not endpoint.url:
            on_device = {"name": options.reference} if endpoint.url else {}
            check_hardware(settings.backbone.model_copy(update=on_device), self.device.name)
        if options.reference:
            own = {"name": options.reference, "max_tokens": BackboneOptions().max_tokens}
            own |= {"adapter": None}
            self.reference = resolve_backbone(settings.backbone.model_copy(update=own))
            options = options.model_copy(update={"reference": self.reference.pinned_name})
        ran = [with_defaults(each.probe) for each in self.samples]
        named = list(map(written_out, options.detectors, self.detectors))
        options = options.model_copy(update={"probes": ran, "detectors": named})
        complete = {"dataset": with_defaults(self.dataset), "audit": options}
        self.model: Backbone | Endpoint
        if endpoint.url:
            self.model = served = resolve_endpoint(endpoint)
            complete["endpoint"] = endpoint.model_copy(update={"model": served.model})
        else:
            self.model = local = checked_backbone(settings.backbone)
            # Its files are hashed once, as they are now.
            self.adapter = local.given_adapter
            complete["backbone"] = local.pinned_options
        self.settings = settings.model_copy(update=complete)

    @property
    def name(self) -> str:
        return self.model.source if isinstance(self.model, Backbone) else self.model.model

    def open_models(
        self, workspace: Workspace, log: Log
    ) -> tuple[LanguageModel, LanguageModel | None]:
        """The audited model and the reference, with no weights loaded."""
        place = self.device.name, workspace.replies, self.settings.seed
        reference = open_model(self.reference, *place) if self.reference else None
        return open_model(self.model, *place, log), reference

    def _sample(self, probe: Probe, options: AuditOptions, seed: int) -> None:
        if (listing := self.dataset.listing(probe.file, self.data)) is None:
            cure = " Name its titles with --items." if probe.file == "items" else ""
            self.unavailable[f"{probe.name} probe"] = f"the data has no file of {probe.file}.{cure}"
        elif len(listing) < FEWEST_ROWS + options.examples:
            self.unavailable[f"{probe.name} probe"] = (
                f"the file of {probe.file} has {len(listing)} lines, and a probe needs "
                f"{FEWEST_ROWS} beside its {options.examples} examples."
            )
        else:
            listing = replace(listing, table=listing.table.reset_index(drop=True))
            lines = sample_lines(len(listing), options, seed, probe.file)
            strategy = options.strategies[0]
            self.samples.append(ProbeSet(probe, listing, lines, strategy, self.called, options))


def _probes(choices: list[Choice], registry: Registry) -> list[Probe]:
    chosen = [registry.resolve("probe", each, "probe") for each in choices]
    if len({each.name for each in chosen}) < len(chosen):
        raise InputError("audit.probes names a probe twice. Run an audit for each of its settings.")
    return [plugin(options) for plugin, options in chosen]
