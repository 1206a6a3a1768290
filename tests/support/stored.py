"""The commands that a release's workspace is made with and, later, opened with."""

from support.surface import printed

SMALL = ["--set=bootstrap_draws=100", "--set=history.length=2", "--set=threads=1"]
SMALL += ["--set=sample={users: 24, items: 60, rows_per_user: 20}"]
BRIEF_LEAK = "--set=leak={training: {epochs: 1}, lora: {rank: 2}}"


def handed_over(place, folder):
    """Write into `folder` what other programs are given."""
    rows = f"--workspace={place}", f"--data={place / 'data'}", *SMALL
    backbone = f"--backbone={place / 'backbone'}", "--device=cpu"
    return {
        "export": printed("export", folder / "split", "--leak=in-domain", "--rewritten", *rows),
        "contaminate": printed(
            "contaminate", folder / "dirty", "--leak=in-domain", BRIEF_LEAK, *backbone, *rows
        ),
    }


def taken_back(place, scratch):
    """Use the export and the dirty backbone in `place`, and list what it holds."""
    here, data = f"--workspace={place}", f"--data={place / 'data'}"
    answers, leaked = place / "answers.csv", place / "split/leak/text.jsonl"
    clean = "--model=icl", f"--backbone={place / 'backbone'}", "--device=cpu", *SMALL, here, data
    return {
        "score": printed("score", place / "split", answers, data, here),
        "ready": printed("eval", f"--dirty-backbone={place / 'dirty'}", *clean),
        "dry-run": printed("eval", "--dry-run", "--leak=in-domain", *clean),
        "dedup": printed("dedup", leaked, scratch / "kept.jsonl", *SMALL, data, here),
        "check": printed("check", "item-rate", here),
        "doctor": printed("doctor", "--device=cpu", data, here),
        "runs": printed("runs", here),
        "user": printed("show", "titles", "--user=10", here),
    }
