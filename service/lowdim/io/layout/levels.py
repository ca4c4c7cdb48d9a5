"""A header of several rows, as pandas writes columns of several levels, and as people merge cells above names."""

from lowdim.io.layout.head import Head, Row
from lowdim.io.layout.names import heads_labels

MOST_LEVELS = 4


def joined_levels(head: Head) -> tuple[list[str], int] | None:
    """Give names that join the fewest rows that make them distinct, and the header's last row. None if none do."""
    above = [at for at in head.above_numbers if len(head.rows[at]) == head.n_columns] if head.numeric else []
    levels = [at for at in above if head.count_names(at)]
    if len(levels) < 2 or _has_plain_header(head, levels):
        return None
    for count in range(2, min(len(levels), MOST_LEVELS) + 1):
        rows = [head.names(head.rows[at]) for at in levels[-count:]]
        spread = (_spread(row, rows[-1]) for row in rows)
        names = [" ".join(filter(None, parts)) for parts in zip(*spread, strict=True)]
        if len(set(filter(None, names))) == sum(map(bool, names)):
            has_labels, last = _labels_below(head, rows, levels[-1])
            return ["" if has_labels else names[0], *names[1:]], last
    return None


def _has_plain_header(head: Head, levels: list[int]) -> bool:
    """Tell whether one row names the columns alone: the first full one, or one with a usual corner."""
    full = list(filter(head.fills_numeric, levels))
    distinct = [at for at in full if not head.has_repeats(at)]
    return not full or full[0] in distinct or any(heads_labels(head.rows[at][0]) for at in distinct)


def _spread(upper: Row, lowest: Row) -> Row:
    """Give a row with each name repeated over the empty cells to its right, as a merged cell means it."""
    spread = list(upper)
    for column in range(1, len(spread)):
        if lowest[column - 1] and lowest[column] and not spread[column]:
            spread[column] = spread[column - 1]
    return spread


def _labels_below(head: Head, rows: list[Row], last: int) -> tuple[bool, int]:
    """Tell whether the first column holds row labels, and give the header's last row.

    pandas writes the names of the levels above the labels, and the labels' own name alone on a further row.
    """
    corners = [row[0] for row in rows]
    if any(row[0] and row[0] in row[1:] for row in rows) or any(corners) != all(corners):
        return False, last
    below = [head.rows[at] for at in head.content if at > last]
    if below and head.is_word(below[0][0]) and not any(below[0][1:]):
        return True, next(at for at in head.content if at > last)
    labels = [row[0] for row in below]
    are_labels = len(set(labels)) == len(labels) and all(label.isdigit() or head.is_word(label) for label in labels)
    return are_labels, last
