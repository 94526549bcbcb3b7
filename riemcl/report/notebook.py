"""A run's table of scores, as a notebook shows it."""

from html import escape

from riemcl.report.reading import Run
from riemcl.report.verdicts import on_chance
from riemcl.report.wording import how_scored, score_rows


def _row(cells: list[str], tag: str) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def scores_html(run: Run) -> str:
    """Without a style of its own, so that it takes the notebook's."""
    (headings, *rows), verdict = score_rows(run), on_chance(run)
    body = "".join(_row(cells, "th" if cells[0] == "model" else "td") for cells in rows)
    notes = [how_scored(run), f"{verdict.headline} {verdict.detail}"]
    notes += [f"Warning: {warning}" for warning in run.result["warnings"]]
    table = f"<table><thead>{_row(headings, 'th')}</thead><tbody>{body}</tbody></table>"
    return table + "".join(f"<p>{escape(note)}</p>" for note in notes)
