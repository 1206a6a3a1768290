"""Store a workspace of this version, and its public surface, for later versions to be held to.

Run `PYTHONPATH=tests .venv/bin/python tests/stored/make.py` once for each release. The files of
earlier releases stay as they are.
"""

import os
import re
import shutil
import tarfile
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import griffe
import pandas as pd

from recbench.core.quiet import quiet_libraries
from support.films import write_films
from support.stored import BRIEF_LEAK, SMALL, handed_over, taken_back
from support.surface import printed, surface

# The stored files name this folder, so it says nothing about the machine.
PLACE = Path("/tmp/recbench-stored")
DOCS = Path(__file__).resolve().parents[2] / "docs"
STUDY = "models: [item-rate]\nleaks: [in-domain]\n"


def fill():
    from safetensors.torch import load_file, save_file

    from recbench.testing.toy_backbone import write_toy_backbone

    write_films(PLACE / "data", count=60)
    weights = write_toy_backbone(PLACE / "backbone") / "model.safetensors"
    # Rounded, they compress to half the size.
    save_file({name: w.bfloat16().float() for name, w in load_file(weights).items()}, weights)
    (PLACE / "stored.yaml").write_text(STUDY)
    data, backbone = f"--data={PLACE / 'data'}", f"--backbone={PLACE / 'backbone'}"
    rows = [data, "--device=cpu", *SMALL]
    leak = ["--leak=mixed", BRIEF_LEAK, "--set=cases=1"]
    titles = ["--model=d3", "--leak=in-domain", BRIEF_LEAK, "--set=model.lora.rank=2"]
    titles += ["--set=cases=1", "--run-name=titles", "--tag=kind=generative"]
    asked = ["--set=audit={rows: 50, control_rows: 0, probes: [user]}", "--set=threads=1"]
    suspect = ["--model=icl", backbone, "--template=raw", "--false-positives=0.2"]
    suspect += ["--reference=successor"]
    documents = {
        "eval": printed("eval", "--model=tallrec", backbone, *leak, *rows),
        "topn": printed("eval", "--model=mostpop", "--task=topn", "--leak=in-domain", *rows),
        "generative": printed("eval", *titles, backbone, *rows),
        "sweep": printed("sweep", "stored.yaml", "--workers=0", *rows),
        "audit": printed("audit", backbone, data, "--device=cpu", *asked),
        "screen": printed("screen", *suspect, "--after=978300030", *rows),
        "cache": printed("cache"),
        "data": printed("data", PLACE / "data"),
    }
    pair = documents["eval"]["mlflow"]
    documents["compare"] = printed("compare", pair["clean"], pair["dirty"])
    documents["report"] = printed("report", f"--output={PLACE / 'report'}")
    shutil.rmtree(PLACE / "report")

    documents |= handed_over(PLACE, PLACE)
    answers = pd.read_parquet(PLACE / "split/to-score.parquet")[["row", "user_id", "item_id"]]
    answers.assign(score=answers.row % 7).to_csv(PLACE / "answers.csv", index=False)
    # In a copy, so that the archive holds one result of each kind.
    with TemporaryDirectory() as scratch:
        copy = shutil.copytree(PLACE, Path(scratch, "copy"))
        return documents | taken_back(copy, Path(scratch))


def documented():
    """Of a class, only the members that the manual names or the reference describes are public."""
    text = "".join(page.read_text(encoding="utf-8") for page in DOCS.rglob("*.md"))
    code = re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL)
    return {*re.findall(r"\w+", " ".join(code)), *described(griffe.load("recbench"))}


def described(thing):
    for member in thing.members.values():
        if not member.is_alias:
            yield from [member.name] if member.docstring and thing.is_class else []
            yield from described(member)


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return None if member.name.endswith(".lock") else member


if __name__ == "__main__":
    stem = Path(__file__).resolve().with_name(version("recbench"))
    for name in [name for name in os.environ if name.startswith(("RECBENCH_", "MLFLOW_"))]:
        del os.environ[name]
    PLACE.mkdir()
    try:
        os.chdir(PLACE)
        with quiet_libraries():
            lines = surface(fill(), documented())
        # A name stays public even if the manual has stopped naming it.
        for earlier in set(stem.parent.glob("*.txt")) - {Path(f"{stem}.txt")}:
            lines |= set(earlier.read_text().splitlines())
        Path(f"{stem}.txt").write_text("".join(f"{line}\n" for line in sorted(lines)))
        with tarfile.open(f"{stem}.tar.xz", "w:xz", preset=9) as archive:
            archive.add(PLACE, ".", filter=anonymous)
    finally:
        shutil.rmtree(PLACE)
