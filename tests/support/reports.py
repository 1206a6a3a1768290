"""For the tests of pages and reports."""

IGNORES_ITS_BACKBONE = """
import recbench

@recbench.register("model", "deaf")
class Deaf(recbench.Model):
    uses_backbone = True

    def fit(self, train, valid):
        pass

    def score(self, rows):
        return rows["item_id"].astype(int)
"""


def skip_figures(monkeypatch):
    """Drawing them is most of a report's cost."""
    for module in ("html", "files"):
        monkeypatch.setattr(f"recbench.reporting.{module}.image_of", lambda *_, **__: (b"", 1))
