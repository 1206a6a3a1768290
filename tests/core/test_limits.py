"""Values that are too deep, too many or too large get a quick refusal that names the limit."""

import hashlib
import json

import pandas as pd
import pytest

import recbench
from recbench.core.digests import digest
from recbench.settings import parse_assignments, resolve_settings

HUGE = 10**29


def bomb(entry):
    levels = [f"a{n}: &a{n} {entry.replace('@', f'*a{n - 1}')}" for n in range(1, 60)]
    return "{" + ", ".join(["a0: &a0 {x: 1}", *levels]) + "}"


def stacked(levels):
    return "{a0: &a0 1, " + "".join(f"a{n + 1}: &a{n + 1} [*a{n}], " for n in range(levels)) + "}"


VALUES = {
    "lists": (bomb("[@, @, @]"), "aliases .* limit of 1,000,000"),
    "groups": (bomb("{x: @, y: @, z: @}"), "aliases .* limit of 1,000,000"),
    "merges": (bomb("{!!merge <<: [@, @, @]}"), "aliases .* limit of 1,000,000"),
    "long text": (f"[&a {'x' * 9999}, {'*a, ' * 200}]", "aliases .* limit of 1,000,000"),
    "itself": ("&a [*a]", "aliases .* limit of 1,000,000"),
    "deep lists": ("[" * 500 + "]" * 500, "limit of 32 levels"),
    "deep groups": ("{a: " * 5000 + "}" * 5000, "limit of 32 levels"),
    "deep by aliases": (stacked(99), "limit of 32 levels"),
}


@pytest.mark.parametrize(("value", "limit"), VALUES.values(), ids=VALUES)
def test_yaml_is_bounded_in_configs_studies_and_flags(tmp_path, value, limit):
    (file := tmp_path / "given.yaml").write_text(f"seed: {value}")
    with pytest.raises(recbench.InputError, match=f"given.yaml.*{limit}"):
        recbench.evaluate("item-rate", config=file, workspace=tmp_path)
    with pytest.raises(recbench.InputError, match=f"given.yaml.*{limit}"):
        recbench.sweep(file, workspace=tmp_path)
    with pytest.raises(recbench.InputError, match=f"seed.*{limit}"):
        parse_assignments([f"seed={value}"])


def test_ordinary_aliases_still_work(tmp_path):
    text = "model: {training: &short {epochs: 2}}\nleak: {training: *short}"
    (file := tmp_path / "given.yaml").write_text(text)
    assert resolve_settings(file, {}, {}).leak.options == {"training": {"epochs": 2}}


def deep(levels):
    value = 1
    for _ in range(levels):
        value = {"a": value}
    return value


@pytest.mark.parametrize(
    "options", [{"model" + ".a" * 5000: 1}, {"model": deep(5000)}], ids=["dots", "groups"]
)
def test_options_from_python_and_dotted_names_are_bounded(tmp_path, options):
    for command, name in ((recbench.evaluate, "item-rate"), (recbench.sweep, "leakage")):
        with pytest.raises(recbench.InputError, match="limit of 32 levels"):
            command(name, options=options, workspace=tmp_path)
    with pytest.raises(recbench.InputError, match="limit of 32 levels"):
        recbench.audit(options=options, workspace=tmp_path)


@pytest.mark.parametrize("levels", [150, 100_000])
def test_a_deep_document_is_refused(ratings, tmp_path, levels):
    recbench.export(tmp_path, data=ratings, progress=False)
    document = json.loads((file := tmp_path / "export.json").read_bytes())
    document["settings"]["model"] = {"x": "DEEP"}
    file.write_text(json.dumps(document).replace('"DEEP"', "[" * levels + "]" * levels))
    with pytest.raises(recbench.InputError, match=r"export\.json.*limit of 64 levels"):
        recbench.score(tmp_path, tmp_path / "to-score.csv", workspace=tmp_path)


@pytest.mark.parametrize(
    ("model", "option", "value"),
    [
        ("item-rate", "history.length", HUGE),
        ("item-rate", "split.core", 2**63),
        ("mf", "model.training.batch_size", HUGE),
        ("din", "model.mlp_hidden_size", [8, HUGE]),
        ("tallrec", "leak.lora.rank", HUGE),
    ],
)
def test_every_whole_number_has_one_limit(run, model, option, value):
    with pytest.raises(recbench.InputError, match=f"{option} .* 9,223,372,036,854,775,807"):
        run(model, "in-domain", options={option: value})


@pytest.mark.parametrize("size", [10**16, 2**63 - 1])
@pytest.mark.parametrize("option", ["history.length", "model.embedding_size"])
def test_a_size_below_the_limit_that_no_memory_holds_is_explained(run, option, size):
    with pytest.raises(recbench.RunError, match=r"^Memory ran out .* Lower the options"):
        run("din", options={option: size})


def test_a_seed_may_have_any_size_and_other_numbers_reach_the_limit(ratings, tmp_path):
    options = {"history.length": 2**63 - 1, "split.seed": HUGE}
    found = recbench.export(tmp_path, data=ratings, seed=HUGE, split="random", options=options)
    assert found["settings"]["seed"] == found["settings"]["split"]["seed"] == HUGE


@pytest.mark.parametrize("rows", [0, 1, 40_000, 40_001])
def test_a_tables_digest_is_that_of_its_columns_as_json(rows):
    def sha(value):
        return hashlib.sha256(json.dumps(value).encode()).hexdigest()

    column = [("é", row) for row in range(rows)]
    assert digest(pd.DataFrame({"history": column})) == sha({"history": sha(column)})
