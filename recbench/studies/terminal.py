"""A dry run's plan, for a terminal."""

from rich.console import Console
from rich.filesize import decimal

from recbench.findings.shares import parameter_count
from recbench.studies.needs import NAME_A_SERVER, BackboneNeed, EndpointNeed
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
    section("Hardware", [*((need.name, _size(need)) for need in plan.backbones), ("here", here)])
    if plan.backbones:
        console.print(
            "  Each worker holds a backbone's weights on one device, CPU or GPU.\n"
            "  Their size is a lower bound: training needs more memory.",
            style="dim",
        )
    if plan.endpoints:
        section("Endpoints", [(need.model or "", _server(need)) for need in plan.endpoints])


def _server(need: EndpointNeed) -> str:
    if need.url is None:
        return f"needs a server, or its cells fail. {NAME_A_SERVER}"
    return f"at {need.url}, not contacted; endpoint.max_requests is {need.max_requests:,} a cell"


def _size(need: BackboneNeed) -> str:
    state = "downloaded" if need.downloaded else "not downloaded"
    if need.parameters is None or need.fp32_bytes is None:
        return f"{state}; size unknown"
    count = parameter_count(need.parameters)
    return f"{state}; about {count} parameters, {decimal(need.fp32_bytes)} in fp32"
