"""Tables for a terminal."""

Table = tuple[list[str], list[list[str]]]  # the header and the rows


def text_table(header: list[str], rows: list[list[str]]) -> str:
    """The first column is set to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(header, *rows, strict=True))
    lines = ([row[0].ljust(first), *map(str.rjust, row[1:], widths)] for row in (header, *rows))
    return "\n".join("   ".join(line).rstrip() for line in lines)
