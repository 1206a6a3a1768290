"""One user of an evaluation: their history, what was asked about them, and each arm's answer."""

from collections.abc import Mapping, Sequence

from recbench.core.grouping import group_by
from recbench.reporting.blocks import Block, Cell, KeyValues, Section, Table, Text, asides, folded
from recbench.reporting.formatting import counted, level
from recbench.reporting.views.cases import MARKS, asked, list_entry, wrote
from recbench.results.evaluation import EvalResult
from recbench.results.user import Exchange, ListedItem, ScoredItem, UserResult

_MOST_PROMPTS, _MOST_OUTPUTS = 10, 5
_LEAKED = {"seen": "yes", "hinted": "in a history", "unexposed": "no"}


def user_view(user: UserResult, result: EvalResult) -> Section:
    arms = ["clean", "dirty"] if result.leak else ["clean"]
    facts: dict[str, str] = {}
    if user.train_rows is not None:
        facts["Training"] = counted(user.train_rows, "row")
    if user.history is not None:
        facts["Last likes"] = " · ".join(user.history) or "none"
    blocks: list[Block] = [KeyValues(facts)]
    if result.ranks:
        lists = [Section(f"{arm.title()} list", _entries(user.lists, arm)) for arm in arms]
        blocks += [_targets(user, arms), Section("", lists, style="arms")]
    else:
        blocks.append(_answers(user, arms))
    blocks += [*_prompts(user), Section("", asides(user.notes))]
    return Section(f"User {user.user_id} of {result.title}", blocks)


def _answers(user: UserResult, arms: Sequence[str]) -> Table:
    said = group_by(user.prompts, lambda each: (each.arm, each.item_id))

    def answer(row: ScoredItem, arm: str) -> str:
        score, own = level(getattr(row, arm), "score"), said.get((arm, row.item_id), [])
        # A pair that is scored twice may have two answers.
        word = own[0].outputs[0].text if len(own) == 1 and own[0].kind == "yes-no" else None
        return f"{word} ({score})" if word else score

    columns = {"liked": ["yes" if row.label else "no" for row in user.rows]}
    columns |= {arm: [answer(row, arm) for row in user.rows] for arm in arms}
    caption = "Each arm's score. A higher one says that the user is likelier to like the item."
    return _by_title("Scored rows", caption, user.rows, columns)


def _targets(user: UserResult, arms: Sequence[str]) -> Table:
    ranks = {(each.arm, each.item_id): str(each.rank) for each in user.lists}
    columns = {arm: [ranks.get((arm, row.item_id), "-") for row in user.rows] for arm in arms}
    caption = "Each target's place in an arm's list, if it is listed."
    return _by_title("Targets", caption, user.rows, columns)


def _by_title(
    title: str, caption: str, rows: Sequence[ScoredItem], columns: Mapping[str, list[str]]
) -> Table:
    if "dirty" in columns:
        columns = {"leaked": [_LEAKED[row.exposure] for row in rows], **columns}
    names = [Cell(row.title, is_strong=row.exposure == "seen") for row in rows]
    lines = list(zip(names, *columns.values(), strict=True))
    return Table(title, caption, ["title", *columns], {"": lines})


def _entries(lists: Sequence[ListedItem], arm: str) -> list[Text]:
    own = {item.rank: item for item in lists if item.arm == arm}
    entries = [list_entry(rank, own.get(rank)) for rank in range(1, max(own, default=0) + 1)]
    return entries or asides(["No item was listed."])


def _prompts(user: UserResult) -> list[Section]:
    """A prompt that both arms got stands once. Those about leaked rows come first."""
    rows = {row.item_id: row for row in user.rows}

    def is_leaked(same: Sequence[Exchange]) -> bool:
        return same[0].item_id in rows and rows[same[0].item_id].exposure == "seen"

    def card(same: Sequence[Exchange]) -> Section:
        row = rows.get(same[0].item_id or "")
        about = f" about {row.title}{MARKS.get(row.exposure, '')}" if row else ""
        blocks: list[Block] = []
        for prompt, own in group_by(same, lambda each: each.prompt).items():
            blocks += asked(prompt)[1:]
            for each in own:
                few = each.model_copy(update={"outputs": each.outputs[:_MOST_OUTPUTS]})
                first, *rest = wrote(few)
                assert isinstance(first, Text)
                blocks += [Text(f"{each.arm.title()} arm. {first.text}"), *rest]
        return folded(f"Prompt{about}", *blocks)

    by_item = group_by(user.prompts, lambda each: each.item_id).values()
    ordered = sorted(by_item, key=lambda own: (not is_leaked(own), own[0].item_id not in rows))
    more = counted(len(ordered[_MOST_PROMPTS:]), "more item")
    rest = [f"The prompts about {more} are in --json, and in Python's `prompts`."]
    cards = map(card, ordered[:_MOST_PROMPTS])
    return [*cards, Section("", asides(rest if ordered[_MOST_PROMPTS:] else []))]
