"""Runs the example notebook in a real kernel, and checks what it shows."""

import shutil
from pathlib import Path

import nbformat
from nbclient import NotebookClient

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


def test_the_notebook_goes_from_a_csv_to_a_figure(tmp_path, with_empty_store):
    shutil.copy(EXAMPLES / "bookshop.csv", with_empty_store(tmp_path))
    notebook = nbformat.read(EXAMPLES / "own-data.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]
    rows, evaluation, _, user, own, runs, figure = (each[-1].data for each in outputs)
    assert "history_titles" in rows["text/html"]
    assert "The leak raised AUC on seen rows" in evaluation["text/html"]
    assert "[leaked]" in user["text/html"]
    assert "user-mean on bookshop.csv" in own["text/html"]
    assert all(model in runs["text/plain"] for model in ("icl", "user-mean"))
    assert "image/png" in figure
    assert b"/Type3" not in (tmp_path / "leak.pdf").read_bytes()
    # No cell prints a warning, and no figure stands twice.
    assert [len(each) for each in outputs] == [1] * len(outputs)
