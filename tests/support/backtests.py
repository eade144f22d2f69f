"""Scripted reviewers for the backtest. They read the change from their prompt."""

import re

from support.model_server import claim, report


def _rows(heard):
    """Each line shown: its path, its number in the head or None, its sign and its text."""
    path = None
    for line in heard.text.partition("## The change\n")[2].partition("</data-")[0].split("\n"):
        if row := re.fullmatch(r" *(\d*)([ +-])\|(.*)", line):
            yield path, int(row[1]) if row[1] else None, row[2], row[3]
        elif heading := re.match(r"#+ (\S+)", line):
            path = heading[1]


def _claim(path, number, text):
    return claim(path=path, line=number, quote=text, title=f"Suspicious line {number} of {path}")


def flags_every_hunk(heard):
    """At each run of changes, its first line in the head, or the one after it."""
    claims, is_changed, is_flagged = [], False, False
    for path, number, sign, text in _rows(heard):
        is_changed |= sign != " "
        if is_changed and not is_flagged and number and text.strip():
            claims.append(_claim(path, number, text))
            is_flagged = True
        if sign == " " and is_flagged:
            is_changed = is_flagged = False
    return report(*claims)


def is_always_right(cases, source=None):
    """Knows the listed cases. With `source(case, path)`, the faulty file's lines, it can tell any two apart."""

    def answer(heard):
        rows = [row for row in _rows(heard) if row[1]]
        for case in cases:
            faults = {(path, n) for path, spans in case["lines"].items() for a, b in spans for n in range(a, b + 1)}
            if {row[0] for row in rows} != set(case["lines"]) or not faults <= {row[:2] for row in rows}:
                continue
            is_it = not source or all(source(case, path)[n - 1].rstrip() == text.rstrip() for path, n, _, text in rows)
            if is_it:
                return report(
                    next(_claim(path, n, text) for path, n, _, text in rows if (path, n) in faults and text.strip())
                )
        return None

    return answer
