"""Three ratings, in every form in which people save them."""

import bz2
import gzip
import io
import lzma
import zipfile

import pandas as pd

HEADER = "user_id,item_id,rating,timestamp\n"
BODY = "Zoë,12,4.5,1578909600\nbob,7,3,1581678001\nbob,12,1,1580814000\n"
CLEAN = HEADER + BODY
ROWS = [("Zoë", "12", 4.5, 1578909600), ("bob", "7", 3, 1581678001), ("bob", "12", 1, 1580814000)]
FRAME = pd.DataFrame(ROWS, columns=HEADER.strip().split(","))
DATES = pd.to_datetime(FRAME.timestamp, unit="s", utc=True)


def with_times(times):
    return FRAME.assign(timestamp=times).to_csv(index=False)


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


SAME = {
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    **{f"separated by {s!r}": CLEAN.replace(",", s) for s in ("\t", "|", "::", " ", "  ", ", ")},
    "MovieLens style": BODY.replace(",", "::"),
    "MovieLens style with an index": FRAME.to_csv(header=False).replace(",", "::"),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    **{
        encoding: CLEAN.encode(encoding)
        for encoding in ("utf-8-sig", "latin-1", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
    },
    "decomposed accents": CLEAN.replace("ë", "e\u0308"),
    **{f"line end {e!r}": CLEAN.replace("\n", e) for e in ("\r\n", "\r", "\r\r\n", "\n \n", ",\n")},
    "no last line end": CLEAN.strip(),
    "header in words": " User ID ,MOVIE-ID,Stars,Time\n" + BODY,
    "RecBole": "user_id:token\titem_id:token\trating:float\ttimestamp:float\n"
    + BODY.replace(",", "\t"),
    "rows of separators": CLEAN + ",,,\n,,,\n",
    "a title above": "User item ratings, 2020\n\nsep=,\n" + CLEAN,
    "joined files": (HEADER + BODY.replace("\nbob,12", f"\n\ufeff{HEADER.upper()}bob,12")),
    "an index": FRAME.to_csv(),
    "other columns and order": FRAME.assign(note='say "hi",\nthen, go').iloc[:, ::-1].to_csv(),
    "float ids": FRAME.astype({"item_id": float}).to_csv(index=False),
    "exponents": FRAME.astype({"item_id": float, "timestamp": float}).to_csv(float_format="%.18e"),
    **{f"times × {n}": with_times(FRAME.timestamp * n) for n in (10**3, 10**6, 10**9)},
    "ISO dates": with_times(DATES.dt.tz_localize(None)),
    "dates with a zone": with_times(DATES.dt.tz_convert("Asia/Kolkata")),
    **{
        pattern: with_times(DATES.dt.strftime(pattern))
        for pattern in (
            *("%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y %H:%M:%S", "%Y%m%d%H%M%S"),
            *("%Y/%m/%d %H:%M:%S", "%d %b %Y %H:%M:%S", "%B %d, %Y %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ"),
        )
    },
    "dates with and without a zone": with_times(
        ["2020-01-13T12:00:00+02:00", "2020-02-14T11:00:01", "2020-02-04 11:00:00,000"]
    ),
    "JSON lines": FRAME.to_json(orient="records", lines=True),
    "JSON lines with dates": FRAME.assign(timestamp=DATES).to_json(orient="records", lines=True),
    "Parquet": FRAME.to_parquet(),
    "Parquet with other types": FRAME.assign(timestamp=DATES.dt.tz_convert("Asia/Tokyo"))
    .astype({"item_id": float, "user_id": "category", "rating": "float32"})
    .to_parquet(),
    "gzipped Parquet": gzip.compress(FRAME.to_parquet()),
    **{packer.__name__: packer.compress(CLEAN.encode()) for packer in (gzip, bz2, lzma)},
    "zip": zipped(**{"export/mine.csv": CLEAN, "__MACOSX/._mine.csv": "junk"}),
}
