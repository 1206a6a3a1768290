"""The arms' transcripts as one table, and what case studies quote from them."""

import json
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetFile, ParquetWriter

from recbench.results.evaluation import Reply
from recbench.results.files import TABLE_FORMAT
from recbench.results.user import by_prompt
from recbench.tasks.transcribing import SCHEMA

_QUOTED_OUTPUTS = 5

Transcripts = Mapping[str, Path]
"""The file of each arm that has a language model."""


def replies_about(user: str, item: str, file: Path) -> list[Reply]:
    """What an arm was asked about this row, or else about its user."""
    lines = pd.read_parquet(file, filters=[("user_id", "==", user)])
    about_row = lines["item_id"] == item
    lines = lines[about_row if about_row.any() else lines["item_id"].isna()]
    quoted = lines[lines["rank"] <= _QUOTED_OUTPUTS]
    return [Reply.model_validate(each) for each in by_prompt(quoted)]


def joined(transcripts: Transcripts) -> bytes:
    """A Parquet file, written piece by piece, since the prompts are large unless compressed."""
    # Where pandas keeps a table's `attrs`.
    attrs = {"PANDAS_ATTRS": json.dumps({"recbench_format": TABLE_FORMAT})}
    schema = SCHEMA.insert(0, pa.field("arm", pa.string())).with_metadata(attrs)
    with ParquetWriter(whole := BytesIO(), schema, compression="zstd") as writer:
        for arm, file in transcripts.items():
            with ParquetFile(file) as own:
                for batch in own.iter_batches(20_000):
                    columns = [pa.repeat(arm, len(batch)), *batch.columns]
                    writer.write_table(pa.table(columns, schema=schema))
    return whole.getvalue()
