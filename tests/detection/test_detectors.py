"""Detector plugins: the built-ins' definitions, what guards a user's own, and their contract."""

import shutil
import zlib
from importlib import resources
from pathlib import Path
from string import Template

import numpy as np
import pytest

import recbench
from recbench.backbones.backbone import resolve_backbone
from recbench.backbones.language_model import TokenLogprobs
from recbench.backbones.options import BackboneOptions
from recbench.core.errors import MissingCapability
from recbench.core.registry import Registry
from recbench.detection.options import AuditOptions
from recbench.detection.scoring import ChosenDetector, resolve_detectors, score_pairs
from recbench.testing.contracts.detectors import DetectorContract
from recbench.testing.findings import Findings, run_contract
from recbench.testing.toy_backbone import write_toy_backbone

PAIRS = [("1::", "Heat")]
LOGPROBS, STANDARDISED = [-1.0, -9, -2, -3, -5], [0.5, -1, -2, 0, 1]


class Fixed:
    """A language model that finds every text equally likely, or cannot tell."""

    capabilities = frozenset({"loglikelihood"})

    def __init__(self, *values):
        self.values, self.calls = values, 0

    def loglikelihood(self, pairs):
        self.calls += 1
        if not self.values:
            raise MissingCapability("No.")
        return [TokenLogprobs(*map(np.array, self.values)) for _ in pairs]


def chosen(*plugins, **options):
    return resolve_detectors(AuditOptions.parse(options), Registry(plugins))


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    """The example, and what `new` writes."""
    folder = tmp_path_factory.mktemp("detectors")
    shutil.copy(
        Path(__file__).parents[2] / "plugins/example/recbench_example/zlib_ratio.py", folder
    )
    text = resources.files("recbench.testing").joinpath("templates/detector.py.txt").read_text()
    (folder / "new.py").write_text(Template(text).substitute(name="new", title="New"))
    return folder


def own(score):
    plugin = type("Own", (recbench.Detector,), {"name": "own", "score": score})
    return ChosenDetector(plugin, plugin.Options())


def test_detectors_follow_their_definitions_from_one_reading():
    model = Fixed(LOGPROBS, STANDARDISED)
    scores, _ = score_pairs(chosen(min_k=0.4), PAIRS, model, Fixed([-15.0, -25]))
    found = {name: values[0] for name, values in scores.items()}
    assert found == {"loss": -4, "ratio": -0.5, "min-k": -7, "min-k++": -1.5}
    assert model.calls == 1


def test_a_detectors_own_share_comes_before_the_audits():
    detectors = chosen(min_k=0.4, detectors=[{"name": "min-k", "share": 1}, "min-k++"])
    scores, _ = score_pairs(detectors, PAIRS, Fixed(LOGPROBS, STANDARDISED))
    assert (scores["min-k"][0], scores["min-k++"][0]) == (-4, -1.5)


def test_each_detector_that_cannot_run_says_why():
    scores, reasons = score_pairs(chosen(), PAIRS, Fixed(LOGPROBS))
    assert list(scores) == ["loss", "min-k"]
    assert ("audit.reference" in reasons["ratio"], "vocabulary" in reasons["min-k++"]) == (1, 1)
    scores, reasons = score_pairs(chosen(), PAIRS, model := Fixed())
    assert (scores, len(reasons), len(set(reasons.values())), model.calls) == ({}, 4, 1, 1)


def test_no_detector_can_change_what_the_next_one_gets():
    def meddle(self, pairs, model, reference):
        model.loglikelihood(pairs)[0].logprobs[:] = 0
        pairs.clear()
        return [0]

    scores, _ = score_pairs([own(meddle), *chosen(detectors="loss")], PAIRS, Fixed(LOGPROBS))
    assert list(scores["loss"]) == [-4]


@pytest.mark.parametrize(
    ("score", "message"),
    [
        (lambda *_: [1, 2], r"shape \(2,\) for 1 "),
        (lambda *_: None, r"shape \(\)"),
        (lambda *_: [np.nan], "NaN .*1::Heat"),
        (lambda *_: ["high"], "not numbers"),
        (lambda *_: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_faulty_detector_is_named(score, message):
    with pytest.raises(recbench.RunError, match=f"The detector own failed. .*{message}"):
        score_pairs([own(score)], PAIRS, Fixed(LOGPROBS))


def test_the_example_divides_by_the_compressed_length(plugins):
    scores, _ = score_pairs(chosen(plugins, detectors="zlib"), PAIRS, Fixed(LOGPROBS))
    assert scores["zlib"][0] == -20 / len(zlib.compress(b"Heat"))


@pytest.fixture(scope="module")
def statuses(tmp_path_factory):
    """Every contract shares one pair of toy models."""
    scratch = tmp_path_factory.mktemp("toy")
    backbone = resolve_backbone(BackboneOptions(name=str(write_toy_backbone(scratch / "toy"))))

    def run(detector):
        findings = Findings("own", detector.plugin)
        run_contract(DetectorContract(*detector, scratch, backbone=backbone), findings)
        return {each.check: each.status for each in findings.checks if each.status != "passed"}

    return run


def test_the_built_ins_the_example_and_the_template_pass_the_contract(statuses, plugins):
    for detector in chosen(plugins, detectors=[*AuditOptions().detectors, "zlib", "new"]):
        assert statuses(detector) == {}, detector.name


def losses(pairs, model):
    return np.array([-each.logprobs.mean() for each in model.loglikelihood(pairs)])


@pytest.mark.parametrize(
    ("score", "check", "status"),
    [
        (lambda _, pairs, *models: [0], "scores", "failed"),
        (lambda _, pairs, *models: np.random.default_rng().random(64), "determinism", "failed"),
        (lambda _, p, m, r: losses(p, m).mean() - losses(p, m), "independence", "failed"),
        (lambda _, pairs, model, reference: losses(pairs, model), "direction", "failed"),
        (lambda _, pairs, model, reference: losses(pairs, reference), "direction", "skipped"),
    ],
)
def test_each_check_finds_its_own_fault(statuses, score, check, status):
    assert next(iter(statuses(own(score)).items())) == (check, status)
