"""Times each input and output format, small and large: `python scripts/time_formats.py [FORMAT...]`.

A figure is the processor time of a new process. It includes loading the format's library, but not Rolecall.
"""

import random
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from rolecall.core import formats
from rolecall.core.documents import Argument, Document, Event, Span
from rolecall.core.formats.table_files import write_table
from rolecall.core.schema import Schema
from rolecall.sources import EXAMPLE, open_inputs

PAGES, ROWS = (1, 1000), (10, 20_000)
SCHEMA = Schema.model_validate({"types": {"theft": ["thief", {"value": "number"}, {"day": "date"}]}})
SENTENCES = [document.text for document in formats.read_labels(EXAMPLE / "labels.jsonl")]


def paragraphs(count):
    chosen = random.Random(0)
    return (" ".join(chosen.choices(SENTENCES, k=10)) for _ in range(count))


def documents(count, status):
    for number, paragraph in enumerate(paragraphs(count)):
        values = {
            "thief": "Two men",
            "value": f"${number}",
            "day": f"{number % 28 + 1} May {1900 + number % 99}",
        }
        text = "{thief} stole {value} on {day}. ".format(**values) + paragraph
        starts = {role: text.index(value) for role, value in values.items()}
        arguments = [
            Argument(role=r, text=v, start=starts[r], end=starts[r] + len(v), confidence=0.9, source="mile")
            for r, v in values.items()
        ]
        event = Event(type="theft", trigger=Span.of(text, 8, 13), arguments=arguments)
        yield Document(id=str(number), text=text, events=[event], status=status, fields={"case": number})


def make_document(path, pages):
    parts = list(paragraphs(3 * pages))
    if path.suffix == ".pdf":
        from fpdf import FPDF

        pdf = FPDF()
        pdf.set_font("helvetica", size=10)
        for number, part in enumerate(parts):
            if number % 3 == 0:
                pdf.add_page()
            for line in re.findall(r"(.{1,100})(?: |$)", part):
                pdf.cell(text=line, h=5, new_x="LMARGIN", new_y="NEXT")
        pdf.output(path)
    elif path.suffix == ".docx":
        import docx

        word = docx.Document()
        for part in parts:
            paragraph = word.add_paragraph()
            for run in re.split(r"(?<=\. )", part):
                paragraph.add_run(run)
        word.save(path)
    else:
        shape = {".html": "<p><b>Report.</b> {}</p>\n", ".md": "**Report.** {}\n\n", ".txt": "{}\n\n"}
        path.write_text("".join(map(shape[path.suffix].format, parts)))


def make_rows(path, count):
    if path.suffix == ".jsonl":
        formats.write_documents(path, (Document(id=str(n), text=t) for n, t in enumerate(paragraphs(count))))
    else:
        rows = ([str(number), text, number] for number, text in enumerate(paragraphs(count)))
        write_table(path, {"id": str, "text": str, "case": int}, rows)


def measure(job, path, count):
    results = list(documents(count, "ok")) if job == "write" else []
    before, started = peak_megabytes(), time.process_time()
    if job == "write" and path.suffix == ".dataframe":
        formats.to_dataframe(results, SCHEMA)
    elif job == "write":
        formats.write_documents(path, results, SCHEMA)
    else:
        sum(1 for _ in (formats.read_labels(path) if job == "labels" else open_inputs(path)))
    print(f"{time.process_time() - started:.2f} s, +{peak_megabytes() - before} MB")


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1000


def main(wanted):
    jobs = [
        ("read", "txt md html docx pdf", PAGES, make_document),
        ("read", "jsonl csv tsv xlsx parquet", ROWS, make_rows),
        ("labels", "jsonl csv xlsx", ROWS, lambda path, n: formats.write_documents(path, documents(n, None))),
        ("write", "jsonl csv tsv xlsx parquet html dataframe", ROWS, lambda *_: None),
    ]
    for job, suffixes, sizes, make in jobs:
        for suffix in (suffix for suffix in suffixes.split() if suffix in (wanted or [suffix])):
            figures = []
            for size in sizes:
                with TemporaryDirectory() as folder:
                    make(path := Path(folder, f"sample.{suffix}"), size)
                    command = [sys.executable, __file__, "--measure", job, path, str(size)]
                    figures.append(subprocess.check_output(command, text=True).strip())
            print(f"| {job} | {suffix} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]))
    else:
        main(sys.argv[1:])
