"""A dry run's plan, for a terminal."""

from collections.abc import Iterator

from rich.console import Console
from rich.filesize import decimal

from recbench.backbones.backbone import ALLOW_PICKLE
from recbench.backbones.hardware import IN_A_SWEEP
from recbench.reporting.shares import parameter_count
from recbench.studies.needs import NAME_A_SERVER, TOKENS, BackboneNeed, EndpointNeed
from recbench.studies.plan import Plan


def print_plan(plan: Plan, console: Console) -> None:
    def section(heading: str, lines: list[tuple[str, str]]) -> None:
        console.print(f"\n{heading}", style="bold", soft_wrap=True)
        width = max(len(first) for first, _ in lines)
        for first, rest in lines:
            console.print(f"  {first:<{width}}  {rest}", soft_wrap=True)

    done = sum(cell.state == "finished" for cell in plan.cells)
    console.print(f"{plan.title} ({plan.preset} preset)", style="bold", soft_wrap=True)
    section(
        f"Cells: {len(plan.cells)}, of which {done} finished and {len(plan.cells) - done} left",
        [(cell.state, cell.label) for cell in plan.cells],
    )
    section(
        "Stages, counting once each that cells share",
        [(name, f"{n['cached']} cached, {n['left']} left") for name, n in plan.stages.items()],
    )
    if any(cell.state == "unchecked" for cell in plan.cells):
        console.print(
            "  An unchecked cell has sound options, but lacks its data, backbone or endpoint.\n"
            "  Its stages are estimated from its settings.",
            style="dim",
        )
    section(
        "Data",
        [
            (need.name, f"present in {need.path or 'its plugin'}")
            if need.present
            else (need.name, f"missing from {need.path}: {need.how}")
            for need in plan.data
        ],
    )
    here = ", ".join(
        f"{name} {value}" for name, value in plan.hardware.items() if value is not None
    )
    backbones = [
        ("" if number else need.name, line)
        for need in plan.backbones
        for number, line in enumerate(_lines(need))
    ]
    section("Hardware", [*backbones, ("here", here)])
    if plan.backbones:
        console.print(
            "  Sizes are for one copy, which its shards divide among them.\n"
            "  The weights are a lower bound; the figure for training is an estimate.",
            style="dim",
        )
    if plan.endpoints:
        section("Endpoints", [(need.model or "", _server(need)) for need in plan.endpoints])


def _server(need: EndpointNeed) -> str:
    if need.url is None:
        return f"needs a server, or its cells fail. {NAME_A_SERVER}"
    return f"at {need.url}, not contacted; endpoint.max_requests is {need.max_requests:,} a cell"


def _lines(need: BackboneNeed) -> Iterator[str]:
    yield f"{'' if need.downloaded else 'not '}downloaded; {_size(need)}"
    if need.training_bytes:
        yield (
            f"training takes about {decimal(need.training_bytes)}, with {need.training_rows} rows "
            f"of {TOKENS} tokens in a pass"
        )
    if need.needs_allow_pickle:
        yield f"has only pickled weights, and is refused. {ALLOW_PICKLE}"
    if need.gpus > 1:
        yield f"takes {need.gpus} GPUs at once. {IN_A_SWEEP}"


def _size(need: BackboneNeed) -> str:
    if not (need.parameters and need.fp32_bytes and need.weights_bytes):
        return "size unknown"
    sizes = {"fp32": need.fp32_bytes, need.held_in: need.weights_bytes}
    listed = ", held as ".join(f"{decimal(size)} in {name}" for name, size in sizes.items())
    return f"about {parameter_count(need.parameters)} parameters, {listed}"
