"""The plan of a dry run."""

from collections.abc import Iterator

from rich.filesize import decimal

from recbench.backbones.hardware import IN_A_SWEEP
from recbench.backbones.options import ALLOW_PICKLE
from recbench.core.grouping import group_by
from recbench.reporting.blocks import KeyValues, Section, Table, Text, asides
from recbench.reporting.formatting import duration, listed, parameter_count
from recbench.results.estimate import Estimate
from recbench.results.study import NAME_A_SERVER, TOKENS, BackboneNeed, DataNeed, EndpointNeed, Plan

_UNCHECKED = (
    "An unchecked cell has sound options, but lacks its data, backbone or endpoint.",
    "Its stages are estimated from its settings.",
)
_SIZES = (
    "Sizes are for one copy, which its shards divide among them.",
    "The weights are a lower bound; the figure for training is an estimate.",
)


def plan_view(plan: Plan) -> Section:
    states = [cell.state for cell in plan.cells]
    total, done = len(states), states.count("finished")
    cells = KeyValues([(cell.state, cell.label) for cell in plan.cells])
    stages = {name: f"{n['cached']} cached, {n['left']} left" for name, n in plan.stages.items()}
    is_study = "workers" in plan.hardware
    # The table of stages gives the memory for the real rows.
    has_memory = bool(plan.estimate and plan.estimate.memory_bytes)
    backbones = [
        ("" if at else need.name, line)
        for need in plan.backbones
        for at, line in enumerate(_backbone(need, has_memory, is_study))
    ]
    hardware = KeyValues([*backbones, *((name, str(own)) for name, own in plan.hardware.items())])
    has_sizes = not has_memory and any(need.weights_bytes for need in plan.backbones)
    sections = [
        *_estimate(plan),
        Section("Data", [KeyValues([(need.name, _data(need)) for need in plan.data])]),
        Section("Hardware", [hardware, *asides(_SIZES if has_sizes else ())]),
        Section("Endpoints", [KeyValues([(e.model or "", _server(e)) for e in plan.endpoints])]),
    ]
    if is_study:
        unchecked = asides(_UNCHECKED if "unchecked" in states else ())
        sections += [
            Section("Stages, counting once each that cells share", [KeyValues(stages), *unchecked]),
            Section(f"Cells: {total}, of which {done} finished and {total - done} left", [cells]),
        ]
    return Section(f"{plan.title} ({plan.preset} preset)", sections)


def _estimate(plan: Plan) -> list[Section]:
    """The summary, with what would stop the run, and then the stages."""
    if (estimate := plan.estimate) is None:
        return []
    lines = [
        [
            stage.name + (f" ×{stage.count}" if stage.count > 1 else ""),
            f"{stage.steps:,}" if stage.steps else "",
            f"{stage.tokens:,}" if stage.tokens else "",
            duration(stage.seconds) if stage.seconds else "",
            *(decimal(size) if size else "" for size in (stage.memory_bytes, stage.disk_bytes)),
        ]
        for stage in estimate.stages
    ]
    table = Table("", "", ["Stage", "Steps", "Tokens", "Time", "Memory", "Disk"], {"": lines})
    left_out = [
        Text(f"Not counted: {own[0]}{f' and {len(own) - 1} more' if own[1:] else ''}. {why}")
        for why, own in group_by(estimate.not_counted, estimate.not_counted.__getitem__).items()
    ]
    speeds = [Text(f"Speed: {basis}.") for basis in estimate.bases]
    refusals = [
        Text(f"{need.name} has only pickled weights, and would be refused. {ALLOW_PICKLE}")
        for need in plan.backbones
        if need.needs_allow_pickle
    ]
    totals = _totals(estimate, plan.hardware.get("workers", 1))
    summary = [Text(totals, "strong"), *speeds, *left_out, *refusals]
    cached = [stage.name for stage in plan.cells[0].stages if stage.cached]
    if cached and "workers" not in plan.hardware:
        summary.append(Text(f"In the cache: {listed(list(dict.fromkeys(cached)))}."))
    return [Section("", [*summary, *asides(estimate.notes)]), Section("", [table])]


def _totals(estimate: Estimate, workers: int) -> str:
    if not estimate.seconds:
        return "No estimate." if estimate.not_counted else "Nothing is left to do."
    time = f"About {duration(estimate.seconds)}"
    if workers > 1:
        time += f" on one worker, or at best {duration(estimate.seconds / workers)} on {workers}"
    sizes = [f"{estimate.tokens:,} tokens"] if estimate.tokens else []
    sizes += [f"{decimal(estimate.memory_bytes)} for the backbone"] if estimate.memory_bytes else []
    sizes += [f"{decimal(estimate.disk_bytes)} of disk"]
    return f"{time}, if no training stops early: {listed(sizes)}."


def _data(need: DataNeed) -> str:
    if need.present:
        return f"present in {need.path or 'its plugin'}"
    return f"missing from {need.path}: {need.how}"


def _server(need: EndpointNeed) -> str:
    if need.url is None:
        return f"needs a server, or its cells fail. {NAME_A_SERVER}"
    return f"at {need.url}, not contacted; endpoint.max_requests is {need.max_requests:,} a cell"


def _backbone(need: BackboneNeed, has_memory: bool, is_study: bool) -> Iterator[str]:
    size = "size unknown"
    if need.parameters and need.fp32_bytes and need.weights_bytes:
        sizes = {"fp32": need.fp32_bytes, need.held_in: need.weights_bytes}
        held = ", held as ".join(f"{decimal(size)} in {name}" for name, size in sizes.items())
        size = f"about {parameter_count(need.parameters)} parameters, {held}"
    yield f"{'' if need.downloaded else 'not '}downloaded; {size}"
    if need.training_bytes and not has_memory:
        yield (
            f"training takes about {decimal(need.training_bytes)}, with {need.training_rows} rows "
            f"of {TOKENS} tokens in a pass"
        )
    if need.gpus > 1:
        yield f"takes {need.gpus} GPUs at once." + f" {IN_A_SWEEP}" * is_study
