"""Case studies as cards: users under topn, and rows under like."""

import math
from collections.abc import Sequence

from recbench.backbones.prompt import VECTOR
from recbench.reporting.blocks import Block, KeyValues, Section, Text, asides, folded
from recbench.reporting.formatting import counted, level, named
from recbench.results.evaluation import Case, EvalResult, Output, Reply, ShownItem, UserCase
from recbench.results.files import TRANSCRIPT

_ROWS = (
    "The rows that the leak moved most. They are extremes, not typical rows. Each shows how each "
    "backbone goes on from the record's opening, before any tuning, and the arm's top three of the "
    "user's candidates."
)
MARKS = {"seen": " [leaked]", "hinted": " [in a leaked history]"}
FILLED = "Where the outside model listed too few items, random ones fill its list."
_MOST_TITLES = 12


def row_cards(cases: Sequence[Case]) -> list[Section]:
    return [Section("", asides([_ROWS])), *map(_row_card, cases)] if cases else []


def user_cards(
    result: EvalResult, users: Sequence[UserCase], rows: Sequence[Case]
) -> list[Section]:
    """`rows` has the first target of each user, if a leak changed the model's backbone."""
    if not users:
        return []
    notes = [_rule(result, users) + " ✓ marks a hit: a listed item that is one of the targets."]
    if result.leak == "shuffled":
        notes.append("A row that is marked as leaked stood in the leak with another row's answer.")
    if result.lists:
        notes.append("A list leaves out repeats and known items, and ends at its last real title.")
    if result.is_outside:
        notes.append(FILLED)
    elif result.backbone:
        unlinked = "" if any(each.replies for each in users) else "None is tied to these users. "
        notes.append(f"The run's {TRANSCRIPT} holds the prompts and replies. {unlinked}".strip())
    by_user = {row.user_id: row for row in rows}
    cards = (_user_card(result, user, by_user.get(user.user_id)) for user in users)
    return [Section("", asides(notes)), *cards]


def _rule(result: EvalResult, users: Sequence[UserCase]) -> str:
    metric = named(result.headline)
    if not result.leak:
        return "These users were drawn at random from those who have a target."
    lots = "drawn at random, first from those with a leaked target"
    if all(each.ndcg["clean"] == each.ndcg["dirty"] for each in users):
        return f"No list's {metric} moved, so these users were {lots}."
    return (
        f"These are the users whose lists moved most in {metric}, up or down, so they are not "
        f"typical. Among equals they were {lots}."
    )


def _user_card(result: EvalResult, user: UserCase, row: Case | None) -> Section:
    def arm(name: str) -> Section:
        entries = [list_entry(rank, item) for rank, item in enumerate(user.lists[name], 1)]
        heading = f"{name.title()}: {named(result.headline)} {level(user.ndcg[name], '@')}"
        return Section(heading, entries or asides(["No item was listed."]))

    def reply(name: str) -> Section:
        own = user.replies.get(name)
        prompt = asked(own.prompt) if own and len(prompts) > 1 else []
        return Section("", [*prompt, *(wrote(own) if own else [])])

    targets = [each.title + MARKS.get(each.exposure or "", "") for each in user.targets]
    if more := len(targets[_MOST_TITLES:]):
        targets[_MOST_TITLES:] = [f"and {more:,} more"]
    about = counted(len(user.targets), "target")
    if leaked := sum(each.exposure == "seen" for each in user.targets):
        about += f", {leaked:,} leaked"
    history = " · ".join(user.history[-_MOST_TITLES:])
    facts = {"Latest history": history or "none", about: " · ".join(targets)}
    prompts = {each.prompt for each in user.replies.values()}
    blocks: list[Block] = [KeyValues(facts), Section("", list(map(arm, user.lists)), style="arms")]
    blocks += asked(*prompts) if len(prompts) == 1 else []
    blocks.append(Section("", list(map(reply, user.lists)), style="arms"))
    if row:
        each_arm = [Section(name.title(), [_goes_on(row, name)]) for name in user.lists]
        arms = Section("", each_arm, style="arms")
        explained = Text("How each backbone goes on from the record, before any tuning:", "aside")
        blocks.append(folded(f"The target {row.title}", _record(row), explained, arms))
    return Section(f"User {user.user_id}", blocks, style="card")


def list_entry(rank: int, item: ShownItem | None) -> Text:
    if item is None:
        return Text(f"{rank}. (names no item)", "aside")
    if item.exposure is None:
        return Text(f"{rank}. {item.title}")
    return Text(f"{rank}. ✓ {item.title}{MARKS.get(item.exposure, '')}", "strong")


def asked(prompt: str) -> list[Block]:
    return [Text("Prompt", "aside"), Text(_legible(prompt), "code")]


def wrote(reply: Reply) -> list[Block]:
    first = reply.outputs[0]
    if reply.kind == "yes-no":
        sureness = f", with probability {math.exp(first.logprob or 0):.3f}"
        return [Text(f"Answer: {first.text}{sureness}" if first.text else "Yes and No tie.")]
    if reply.kind == "generation" and len(reply.outputs) == 1:
        if not (first.text or "").strip():
            return [Text("It wrote nothing.", "aside")]
        heading = "It wrote" + ", until it was cut off" * bool(first.truncated)
        return [Text(heading, "aside"), Text(first.text or "", "code")]
    heading = "Likeliest outputs" if reply.kind == "generation" else "Likeliest given texts"
    lines = "\n".join(map(_weighed, reply.outputs))
    return [Text(f"{heading}, with log-probabilities", "aside"), Text(lines, "code")]


def _weighed(output: Output) -> str:
    figure = "" if output.logprob is None else f"{output.logprob:.2f} "
    return figure + _one_line(output.text or "") + "…" * bool(output.truncated)


def _row_card(case: Case) -> Section:
    def arm(name: str) -> Section:
        top = (Text(each.title + " (seen)" * each.seen, "item") for each in case.top[name])
        figure = f": {kind} {level(values[name], kind)}" if values else ""
        return Section(name.title() + figure, [_goes_on(case, name), *top])

    kind, values = ("confidence", case.confidence) if case.confidence else ("score", case.score)
    about = f"user {case.user_id}, {case.exposure}, {'liked' if case.label else 'not liked'}"
    arms = Section("", list(map(arm, case.top)), style="arms")
    texts = _record(case, case.prompt)
    return Section(case.title, [Text(about, "aside"), texts, arms], style="card")


def _record(case: Case, prompt: str | None = None) -> KeyValues:
    heading = "Leak record" if case.exposure == "seen" else "Not leaked"
    record = Text(case.record.prompt), Text(case.record.target, "strong")
    return KeyValues({"Prompt": prompt and Text(_legible(prompt)), heading: record})


def _goes_on(case: Case, arm: str) -> KeyValues:
    return KeyValues({"Goes on": Text(_one_line(case.generation[arm]))})


def _legible(prompt: str) -> str:
    return prompt.replace(VECTOR, "[vector]")


def _one_line(text: str) -> str:
    return text.replace("\n", "↵")
