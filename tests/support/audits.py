"""Audit documents with planted figures, for the pages and reports that read them."""

import json
from itertools import product

from scipy.stats import binomtest

PROBES, MATCHES = ("item", "user", "interaction"), ("exact", "fuzzy")
DETECTORS = ("loss", "ratio", "min-k", "min-k++")
CHANCE = 0.02


def _share(share, n):
    hits = round(share * n)
    ci = list(binomtest(hits, n).proportion_ci(method="wilson"))
    return {"n": n, "failed": 0, "coverage": hits / n, "ci": ci, "chance": CHANCE}


def _result(share):
    flagged, ci = share > 0.1, _share(share, 100)["ci"]
    return _share(share, 100) | {
        "file_rows": 1682,
        "asked": 103,
        "failed": 3,
        "failures": {"error": 3},
        "guesser": "previous line",
        "excess": share - CHANCE,
        "excess_ci": [end - CHANCE for end in ci],
        "p_adjusted": 0.0001 if flagged else 1.0,
        "flagged": flagged,
    }


def audit_document(backbone="our/tiny", item=0.5, **keys):
    """The item probe has this exact coverage, and the others 1%. Fuzzy adds two points."""
    lines = [
        ({"probe": p, "strategy": "few-shot", "match": m}, (item if p == "item" else 0.01) + more)
        for p, (m, more) in product(PROBES, zip(MATCHES, (0, 0.02), strict=True))
    ]
    detected = {"n": 100, "auroc": 0.52, "ci": [0.45, 0.59], "p_adjusted": 1.0, "flagged": False}
    return {
        "format": 1,
        "backbone": backbone,
        "endpoint": None,
        "model_versions": ["abc123"],
        "parameters": 14_000_000,
        "chat": False,
        "dataset": "ml-100k",
        "fingerprint": "f" * 16,
        "seed": 0,
        "device": "cpu",
        "flagged": item > 0.1,
        "verdict": ["The planted verdict.", "Its second sentence."],
        "notes": ["A planted note."],
        "command": f"recbench audit --backbone {backbone}",
        "settings": {"backbone": {"name": backbone}, "audit": {"rows": 100}, "seed": 0},
        "versions": {"recbench": "0"},
        "replies": "replies.parquet",
        "report": "report.html",
        "mlflow_run": "0" * 32,
        "mlflow_url": "http://127.0.0.1:5000",
        "results": [names | _result(share) for names, share in lines],
        "tiers": [
            names | {"tier": tier} | _share(min(1, share * factor), 20)
            for names, share in lines
            for tier, factor in {"top": 1.6, "middle": 1, "bottom": 0.2}.items()
        ],
        "controls": [
            names | {"control": "no-name", "real": share} | _share(share / 2, 50)
            for names, share in lines
        ],
        "guessers": [{"probe": "interaction", "guesser": "previous id + 1", "coverage": 0.13}],
        "detectors": [{"probe": "item", "detector": name} | detected for name in DETECTORS],
        "unavailable": {},
        "calibration": [],
        "examples": [],
    } | keys


def write_audit(folder, *arguments, **keys):
    folder.mkdir(parents=True)
    (folder / "audit.json").write_text(json.dumps(audit_document(*arguments, **keys)))
    return folder
