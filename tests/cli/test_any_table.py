"""A table written in any mix of the manual's forms reads back the same, or is refused."""

import operator
import random

import pytest

from kdecore.cli.tables import Reading
from kdecore.cli.tables.source import Source

SEPARATORS = {
    **{mark: [mark] for mark in [",", ";", "\t", "|", " ", ", ", " ; "]},
    "aligned": [" ", "  ", "     "],
    "spaces and tabs": ["  ", "\t"],
}
LINE_ENDS = [["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"]]
NAMES = ["x", "T", "t", "depth_km", "größe", "a b", "c,d", "e;f", 'g"h', "Na"]
LABELS = ["cat", "New York", "#7", "a,b", "c;d", 'say "hi"', "two\nlines", "12:30", "Room 101"]
COMMENTS = [
    "#",
    "# seed = 5",
    "#a note",
    '# it is 5", or so',
    "# 1.0, 1.0, 1.0",
    "# 1 2",
    "## v4.2",
]
NUMBERS = [
    lambda rng: str(rng.randrange(10)),
    lambda rng: str(rng.randrange(-2000, 2000)),
    lambda rng: f"{rng.uniform(-200, 200):.3f}",
    lambda rng: f"{rng.gauss():.4e}",
    lambda rng: repr(rng.random()),
]


def written(rng):
    """A random table: its text, its options, and the names and numbers that it holds."""
    kinds = rng.choices(NUMBERS, k=rng.randint(1, 4))
    rows = [[kind(rng) for kind in kinds] for _ in range(rng.choice([1, 2, 5, 20]))]
    numbers = [[float(cell) for cell in row] for row in rows]
    header = rng.choice([None, "plain", "plain", "comment", "row names", "index"])
    separator, ends = rng.choice(list(SEPARATORS)), rng.choice(LINE_ENDS)
    decimal, quote_all = rng.choice("...,"), rng.random() < 0.2
    names = rng.sample(NAMES, len(kinds))
    top, columns = list(names), [str(at) for at in range(len(kinds))]

    if "," in separator and "." not in "".join(rows[0]):
        decimal = "."  # by the manual, --decimal , makes 1,5 one number if no cell is quoted
    rows = [[cell.replace(".", decimal) for cell in row] for row in rows]
    if labelled := rng.random() < 0.3:
        place = rng.choice([0, len(kinds)])
        for row in [top, *rows]:
            row.insert(place, "kind" if row is top else rng.choice(LABELS))
        columns = [str(at) for at in range(len(top)) if at != place]
    if header in ("row names", "index"):
        rows = [[str(number), *row] for number, row in enumerate(rows, 1)]
        top = [""] * (header == "index") + top
    gaps = rng.choices(SEPARATORS[separator], k=len(rows[0]) - 1)
    special = set('"\n' + "".join(SEPARATORS[separator]))

    def line(cells, quoted=False):
        def cell(at, text):
            needed = quote_all or (quoted and at == 0) or not text or special & set(text)
            return '"' + text.replace('"', '""') + '"' if needed else text

        first, *rest = (cell(at, text) for at, text in enumerate(cells))
        # Counting from the right keeps a short header above its columns.
        return first + "".join(map(operator.add, gaps[len(gaps) - len(rest) :], rest))

    def noise():
        return rng.choices(
            [*COMMENTS, *["", "  "] * (len(rows[0]) > 1)], k=rng.choice([0, 0, 0, 2])
        )

    # As R does by default, row names are quoted where nothing else would tell them from data.
    quoted = header == "row names" and (len(top) == 1 or rng.random() < 0.7)
    lines = noise()
    if header == "comment":
        lines.append(rng.choice(["# ", "#"]) + line(top))
    elif header:
        padded = "Survey" + "".join(gaps) if separator in (",", ";", "\t") else "Survey"
        lines += [*rng.choice([[], [], ["Survey of the northern lakes and rivers"], [padded]])]
        lines += [line(top), *noise()]
    for row in rows:
        lines += [" " * rng.randrange(3) * (separator == "aligned") + line(row, quoted), *noise()]
    text = rng.choice(["", "\ufeff"]) + "".join(one + rng.choice(ends) for one in lines)
    chosen = (names if header else columns) if labelled else None
    if not (header or labelled) and rng.random() < 0.7:
        # By its number, one column can be misread even where the whole table would be refused.
        at = rng.randrange(len(kinds))
        chosen, numbers = [str(at)], [[row[at]] for row in numbers]
    return text, Reading(decimal=decimal), chosen, names if header else None, numbers


@pytest.mark.parametrize("seed", range(4))
def test_a_table_is_read_back_or_refused(tmp_path, seed):
    rng, path, refused = random.Random(seed), tmp_path / "table.txt", 0
    for _ in range(400):
        text, reading, columns, names, numbers = written(rng)
        path.write_bytes(text.encode())
        try:
            source = Source(path, reading).choose(columns)
            points = source.read().points.tolist()
        except ValueError:
            refused += 1
            continue
        assert points == numbers, text
        assert names is None or list(source.names) == names, text
    # Refusing everything would pass the rest.
    assert refused < 60
