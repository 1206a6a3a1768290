"""`recbench check`: every built-in keeps the contract, and every check can fail."""

import json
import textwrap

import pytest

from recbench import InputError
from recbench.core.registry import Registry
from recbench.testing import check
from support.commands import recbench

KINDS = ("model", "scenario", "template", "metric")
# The toy rows then still take more than one step.
FEW_STEPS = {"epochs": 1, "batch_size": 64}
TEXT = {"model.text": FEW_STEPS}
BRIEFLY = {
    "tallrec": TEXT,
    "prompt4nr": {"model.prompt": FEW_STEPS},
    "binllm": TEXT | {"model.codes": FEW_STEPS},
    "personprompt": TEXT | {"model.ids": FEW_STEPS},
    "collm-mf": TEXT | {"model.mapping": FEW_STEPS},
    "collm-din": TEXT | {"model.mapping": FEW_STEPS},
    # A backbone with random weights writes no title, however long it may go on.
    "llm-topn": {"model.tokens_per_title": 1},
}


def built_in(kind):
    plugins = Registry().of_kind(kind).items()
    families = [f"{name}:{member}" for name, plugin in plugins for member in plugin.variants]
    return [name for name, plugin in plugins if not plugin.variants] + families


@pytest.mark.parametrize(
    ("kind", "name"),
    [(kind, name) for kind in KINDS for name in built_in(kind)],
)
def test_every_built_in_keeps_the_contract(kind, name):
    findings = check(name, kind=kind, options=BRIEFLY.get(name))
    assert findings.failures == []
    assert ("prove little" in " ".join(findings.notes)) == (name == "llm-topn")


# Each in its publisher's format.
PAIRS = [(user, item) for user in range(1, 4) for item in range(11, 21)]
FILES = {
    "ml-1m": ("ratings.dat", "", "{u}::{i}::4::9783007{i}"),
    "ml-latest": ("ratings.csv", "userId,movieId,rating,timestamp\n", "{u},{i},4.5,9783007{i}"),
    "epinions": ("ratings_data.txt", "", "{u} {i} 4"),
    "lastfm": ("user_artists.dat", "userID\tartistID\tweight\n", "{u}\t{i}\t250"),
    "gowalla": ("Gowalla_totalCheckins.txt", "", "{u}\t2010-10-{i}T23:55:27Z\t30.2\t-97.7\t{i}"),
    "mind": ("behaviors.tsv", "", "{u}{i}\tU{u}\t11/{i}/2019 2:14:46 PM\tN1\tN{i}-1 N2-0"),
    "file": ("export.csv", "user,item,rating\n", "{u},{i},4"),
    "amazon": ("export.csv", "user_id,parent_asin,rating,timestamp\n", "{u},{i},4,15000000{i}"),
}


@pytest.mark.parametrize("name", built_in("dataset"))
def test_every_built_in_data_set_keeps_the_contract(name, tmp_path):
    data = None
    if name != "ml-100k":
        file, header, line = FILES["amazon" if name.startswith("amazon") else name]
        (tmp_path / file).write_text(header + "\n".join(line.format(u=u, i=i) for u, i in PAIRS))
        data = tmp_path / file
    assert check(name, kind="dataset", data=data).failures == []


HEADER = """
import sys
import numpy as np
import pandas as pd
import recbench
from recbench.data import Interactions
from recbench.leakage import Leak, Record
from recbench.llm import LLMRecommender, Prompt, Slots, Tuning
from recbench.training import Training

fresh = np.random.default_rng

class Model(recbench.Model):
    tasks = ("topn",)
    def fit(self, train, valid): self.counts = train.item_id.value_counts()
    def score(self, rows): return self.sound(rows)
    def sound(self, rows): return rows.item_id.map(self.counts).fillna(0)

class Scenario(recbench.Scenario): pass

class Dataset(recbench.Dataset):
    events = pd.DataFrame({"user_id": "u", "item_id": list("abcdefghijklmnopqrst")})
"""


def write(folder, kind, body, base=None):
    opening = f'@recbench.register("{kind}", "mine")\nclass Mine({base or kind.title()}):\n'
    (folder / "mine.py").write_text(
        HEADER + opening + textwrap.indent(textwrap.dedent(body), "    ") + "\n"
    )
    return folder


def scoring(scores):
    return f"def score(self, rows): return {scores}"


def staged(facts, arguments="", make="make"):
    return f"""
        def fit(self, train, valid):
            make = lambda folder: {facts}
            self.counts = self.context.stages.build("counts", {make}, {arguments}).facts
    """


COUNTS = "train.item_id.value_counts().to_dict()"
KEPT_ONLY_IN_MEMORY = """
    def fit(self, train, valid):
        self.counts = {}
        self.context.stages.build("counts", lambda folder: Model.fit(self, train, valid))
"""
UNSEEDED = """
    def fit(self, train, valid):
        self.counts = train.item_id.value_counts() + fresh().random() * 1e-6
"""
FIRST_SEEN_ORDER = """
    def score_catalogue(self, users):
        return np.tile(np.r_[self.counts.to_numpy(), 0], (len(users), 1))
"""
ALL_USERS = """
    def score_catalogue(self, users):
        counts = self.counts.reindex(self.context.items, fill_value=0)
        return np.tile(counts, (len(self.context.users), 1))
"""
HALF_A_LAYER = """
    search_space = {"layers": recbench.Range(0.5, 4)}
    class Options(recbench.Options):
        layers: int = 1
"""
BAD_VALIDATOR = """
    class Options(recbench.Options):
        def model_post_init(self, context): 1 / 0
"""
MODEL_FAULTS = [
    ("options", "class Options(recbench.Options):\n    sizes: tuple = (1, 2)", "config.yaml"),
    ("options", BAD_VALIDATOR, "ZeroDivisionError"),
    ("members", "tasks = 'like'", "must be a tuple"),
    ("members", "tasks = ()", "no tasks"),
    ("members", "needs_ids = ('user',)", "needs_ids must be"),
    ("members", "search_space = {'depth': [1, 2]}", "option in its search_space: 'depth'"),
    ("members", HALF_A_LAYER, "Bad value 0.5 for model.layers"),
    ("fit", "def fit(self, train, valid): train['rating']", r"KeyError: 'rating' (at "),
    ("fit", "def fit(self, train, valid): sys.exit(3)", "SystemExit: 3"),
    ("finite scores", scoring("np.log(self.sound(rows) * np.nan)"), "NaN for test row 0"),
    ("finite scores", scoring("rows.label"), "no attribute 'label'"),
    ("finite scores", scoring("[1.0]"), "shape (1,)"),
    ("unknown ids", scoring("rows.item_id.map(self.counts)"), "item cold-item"),
    ("unknown ids", scoring("[int(user[5:]) for user in rows.user_id]"), "ValueError"),
    ("unknown ids", scoring("[len(past[-1]) for past in rows.history]"), "IndexError"),
    ("unknown ids", scoring("[self.counts[list(past)].sum() for past in rows.history]"), "cold-"),
    ("own row", scoring("self.sound(rows) + np.arange(len(rows)) / 1000"), "another order"),
    ("own row", scoring("np.random.rand(len(rows))"), "another order"),
    ("own row", scoring("self.sound(rows) - self.sound(rows).mean()"), "among fewer rows"),
    ("own row", scoring("self.sound(rows).replace(0, -1e30) + len(rows)"), "fewer rows"),
    ("own row", scoring("self.sound(rows) * (len(rows) > 1)"), "on its own"),
    ("own row", scoring("self.sound(rows).to_numpy()[:, None].squeeze()"), "shape ()"),
    ("own row", scoring("self.sound(rows) + np.random.rand()"), "asked again"),
    ("determinism", UNSEEDED, "second fit"),
    ("reload", KEPT_ONLY_IN_MEMORY, "from its stored stages"),
    ("reload", staged(COUNTS, "inputs={'at': fresh().random()}"), "built the stage 'counts' again"),
    ("separate arms", staged(COUNTS, "shared=True"), "finds the stage 'counts'"),
    ("refit", "def refit(self, train): self.fit(train)", "TypeError"),
    ("catalogue", FIRST_SEEN_ORDER, "from score_catalogue"),
    ("catalogue", ALL_USERS, "shape (13, 25)"),
]


def leaking(leak):
    return f"def leak(self, rows, seed): return {leak}"


def loading(data):
    return f"def load(self): return {data}"


RANDOM_TEXT = "[Record('web', Prompt('', (), ''), str(fresh().random()))]"
SCENARIO_FAULTS = [
    ("leak", leaking("Leak(rows.part == 'test')"), "index labels"),
    ("leak", leaking("Leak(outside=['some text'])"), "must be Records"),
    ("leak", leaking("Leak(outside=[Record('web', Prompt('', (), ''), '')])"), "no text"),
    ("determinism", leaking("Leak(rows.sample(50).index)"), "another leak"),
    ("determinism", leaking(f"Leak(outside={RANDOM_TEXT})"), "another leak"),
    ("no validation part", leaking("Leak(rows.groupby('part').groups['valid'])"), "KeyError"),
]
DATASET_FAULTS = [
    ("load", loading("self.events"), "not DataFrame"),
    ("load", loading("Interactions(self.events.assign(user_id=7))"), "must be text"),
    ("determinism", loading("Interactions(self.events, {'a': str(fresh().random())})"), "titles"),
    ("determinism", loading("Interactions(self.events.sample(frac=1))"), "another order"),
    ("split", loading("Interactions(self.events.assign(part='train'))"), "no test rows"),
]
FAULTS = {"model": MODEL_FAULTS, "scenario": SCENARIO_FAULTS, "dataset": DATASET_FAULTS}


@pytest.mark.parametrize(
    ("kind", "failing", "body", "reason"),
    [
        pytest.param(kind, *fault, id=f"{kind} {fault[0]} ")
        for kind, faults in FAULTS.items()
        for fault in faults
    ],
)
def test_a_fault_fails_its_own_check_and_no_other(tmp_path, kind, failing, body, reason):
    findings = check("mine", plugins=write(tmp_path, kind, body))
    assert not findings
    assert {failure.check for failure in findings.failures} == {failing}
    assert reason in findings.failures[0].reason
    assert reason in repr(findings)


@pytest.mark.parametrize(
    ("kind", "name"), [("model", "mostpop"), ("scenario", "none"), ("dataset", "ml-100k")]
)
def test_no_check_lacks_a_fault(kind, name):
    assert {each.check for each in check(name).checks} - {"options"} <= {f[0] for f in FAULTS[kind]}


@pytest.mark.parametrize(
    "body",
    [
        UNSEEDED.replace("fresh()", "np.random"),
        scoring("self.sound(rows) + 1e-7 * len(rows)"),
        staged(COUNTS),
        staged(COUNTS, "shared=True, inputs={'rows': train}"),
        staged("{item: len(item) for item in self.context.items}", "shared=True"),
    ],
    ids=["global generator", "rounding", "own stage", "shared stage", "stage that reads no rows"],
)
def test_what_the_contract_allows_passes(tmp_path, body):
    assert check("mine", plugins=write(tmp_path, "model", body))


def test_a_member_of_a_family_is_checked_under_its_own_name(tmp_path):
    body = "variants = ('a', 'b')\n" + scoring("self.sound(rows) / (self.name == 'mine:a')")
    plugins = write(tmp_path, "model", body)
    assert [bool(check(name, plugins=plugins)) for name in ("mine:a", "mine:b")] == [True, False]


def test_each_declared_task_is_checked(tmp_path):
    body = "tasks = ('like', 'topn')\n" + scoring("[1 / (self.context.task == 'like')] * len(rows)")
    findings = check("mine", plugins=write(tmp_path, "model", body))
    assert [(each.task, each.check) for each in findings.failures] == [("topn", "finite scores")]
    assert findings.checks[-1].reason == "It must pass 'finite scores' first."
    assert findings.notes == [
        "Under like it gave every row the same score, so the checks prove little."
    ]


def test_an_llm_whose_slots_count_the_rows_to_score_fails(tmp_path):
    body = """
        tasks = ("like",)
        def tunings(self, train, valid):
            slots = lambda rows: Slots(rows.user_id.map(rows.user_id.value_counts()), rows.item_id)
            return [Tuning("counts", Training(batch_size=64), slots)]
    """
    findings = check("mine", plugins=write(tmp_path, "model", body, "LLMRecommender"))
    assert [failure.check for failure in findings.failures] == ["own row"]


def test_a_named_backbone_is_the_one_that_is_used(tmp_path, neox):
    body = f"""
        tasks = ("like",)
        def tunings(self, train, valid):
            assert self.backbone.source == {str(neox)!r}
            return []
    """
    assert check("mine", plugins=write(tmp_path, "model", body, "LLMRecommender"), backbone=neox)


def test_training_is_cut_short_unless_its_epochs_are_set(tmp_path):
    body = """
        class Options(recbench.Options):
            class Inner(recbench.Options):
                training: Training = Training(epochs=50, batch_size=7)
            inner: Inner = Inner()
        def fit(self, train, valid): raise ValueError(self.options.inner.training)
    """
    plugins = write(tmp_path, "model", body)
    cut = check("mine", plugins=plugins)
    assert "epochs=2 batch_size=7" in cut.failures[0].reason
    assert cut.notes == ["Cut to 2 for the checks: model.inner.training.epochs."]
    kept = check("mine", plugins=plugins, options={"model.inner": {"training.epochs": 9}})
    assert ("epochs=9" in kept.failures[0].reason, kept.notes) == (True, [])


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("binlm", {}, "Unknown plugin 'binlm'. Did you mean 'binllm'"),
        ("broken", {}, r"Could not load .*broken\.py: SyntaxError"),
        ("mine", {}, "A scenario and a model are named 'mine'. Choose one with --kind"),
        ("recbole", {}, "Unknown model 'recbole:NAME'"),
        ("bpr", {"kind": "modle"}, "Did you mean 'model'"),
        ("bpr", {"options": {"model.patiense": 1}}, "Did you mean 'model.patience'"),
        ("bpr", {"options": {"seed": 1}}, r"takes only model\.\* options, not seed"),
        ("bpr", {"data": "."}, "checked on generated rows"),
        ("bpr", {"backbone": "gpt2"}, "uses no backbone"),
        ("tallrec", {"backbone": "./absent"}, "is not a folder"),
    ],
)
def test_a_bad_request_is_no_failed_check(tmp_path, name, arguments, message):
    (tmp_path / "broken.py").write_text("def")
    (write(tmp_path, "model", "pass") / "mine.py").rename(tmp_path / "other.py")
    with pytest.raises(InputError, match=message):
        check(name, plugins=write(tmp_path, "scenario", "pass"), **arguments)


def test_the_command_exits_1_names_the_line_and_leaves_nothing(tmp_path):
    plugins = write(tmp_path, "scenario", leaking("print('chatter') or rows.rating"))
    done = recbench("check", "mine", "--plugins", plugins, "--json", "--workspace", tmp_path)
    document, lines = json.loads(done.stdout), (plugins / "mine.py").read_text().count("\n")
    assert (done.returncode, document["passed"], document["kind"]) == (1, False, "scenario")
    assert document["checks"][1]["reason"].endswith(f"'rating' (at {plugins}/mine.py:{lines})")
    assert "Traceback" not in done.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["mine.py"]
