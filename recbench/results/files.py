"""The names of the files in a result folder."""

REPORT, CONFIG, LEDGER = "report.html", "config.yaml", "ledger.parquet"

RESULT, CASES, LEAK_SAMPLE = "result.json", "cases.json", "leak-sample.txt"
PREDICTIONS, PREDICTIONS_CSV = "predictions.parquet", "predictions.csv"
ROWS, LISTS, MITIGATIONS = "rows.parquet", "lists.parquet", "mitigations.parquet"
CATALOGUE, LONG_LISTS = "catalogue.parquet", "long-lists.parquet"
TRANSCRIPT, HISTORIES = "transcript.parquet", "histories.parquet"

AUDIT, REPLIES = "audit.json", "replies.parquet"
SCREENING, SCREENED_ROWS = "screening.json", "screened-rows.parquet"
STUDY, FINDINGS = "study.json", "report.json"
MANIFEST = "export.json"

TABLE_FORMAT = 1
"""Every Parquet file holds this as its attribute `recbench_format`."""
