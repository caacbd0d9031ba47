"""What a publisher checks, read from the bytes of a PDF that Matplotlib wrote."""

import re
import zlib


def inches(path):
    box = re.search(rb"/MediaBox \[ 0 0 ([\d.]+) ([\d.]+) \]", path.read_bytes())
    return float(box[1]) / 72, float(box[2]) / 72


def embeds_truetype(path):
    pdf = path.read_bytes()
    embedded = pdf.count(b"/Type /FontDescriptor") == pdf.count(b"/FontFile2") > 0
    return embedded and b"/Type3" not in pdf


def smallest_type(path):
    """In points, exponents and indices included."""
    pdf = path.read_bytes()
    number = re.search(rb"/Contents (\d+) 0 R", pdf)[1]
    start = re.search(rb"(?s)\n%b 0 obj.*?stream\n" % number, pdf).end()
    page = zlib.decompressobj().decompress(pdf[start:])
    return round(min(map(float, re.findall(rb"/F\d+\s+([\d.]+)\s+Tf", page))), 6)
