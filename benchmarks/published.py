"""Our classic models on the two papers' MovieLens-1M protocols, for docs/concepts/baselines.md.

    .venv/bin/python benchmarks/published.py like|topn DATA_FOLDER [WORKSPACE]

`like` takes the publisher's folder. `topn` needs the ratings in the publisher's own order.
"""

import sys

import recbench

_BIG_BATCHES = {"training": {"batch_size": 8192}}
# The BinLLM paper's own settings.
_HASH = {"bits": 32, "logit_scale": 1.0, "binarise_step": 0.001, "training": {"weight_decay": 1e-3}}

# For each model: its options, and the published figures.
TOPN = {
    "random": ({}, [0.0093, 0.0442, 0.0851, 0.0094]),
    "mostpop": ({}, [0.0212, 0.0775, 0.1520, 0.0251]),
    "userknn": ({}, [0.0306, 0.1209, 0.2250, 0.0347]),
    "itemknn": ({}, [0.0394, 0.1217, 0.1828, 0.0337]),
    "ease": ({}, [0.0295, 0.1124, 0.1975, 0.0299]),
    "bpr": (_BIG_BATCHES, [0.0406, 0.1278, 0.2149, 0.0356]),
    "lightgcn": (_BIG_BATCHES, [0.0358, 0.1136, 0.1882, 0.0311]),
}
LIKE = {
    "mf": ({}, [0.6482, 0.6361]),
    "lightgcn": ({}, [0.5959, 0.6499]),
    "sasrec": ({"training": {"weight_decay": 1e-2}}, [0.7078, 0.6884]),
    "din": ({}, [0.7166, 0.6459]),
    "binllm-hash": (_HASH, [0.7189, 0.6654]),
}
PROTOCOLS = {
    "topn": (TOPN, ["hr@1", "hr@5", "hr@10", "ndcg@10"], {"split": "file-order"}),
    "like": (LIKE, ["auc", "uauc"], {"split": "collm", "history.mode": "rolling"}),
}


def main(task: str, data: str, workspace: str | None = None) -> None:
    models, metrics, protocol = PROTOCOLS[task]
    for model, (own, published) in models.items():
        options = protocol | {"model": own, "history.length": 25 if model == "sasrec" else 10}
        results = recbench.evaluate(
            model, task=task, dataset="ml-1m", data=data, options=options, workspace=workspace
        ).results
        ours = results[results["slice"] == "all"].set_index("metric")["clean"][metrics]
        cells = (f"{mine:.4f} ({theirs:.4f})" for mine, theirs in zip(ours, published, strict=True))
        print(f"| `{model}` | {' | '.join(cells)} |".replace("0.", "."), flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4) or sys.argv[1] not in PROTOCOLS:
        sys.exit(__doc__)
    main(*sys.argv[1:])
