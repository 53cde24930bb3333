"""The result before the edits and after them, side by side, as HTML."""

import math

from minirc.lab.experiment import Experiment, Outcome, Run
from minirc.pages.markup import phrase, ranking

LISTED = 3  # of the likeliest before, and as many of the likeliest after


def compared(before: Run, after: Run) -> list[Outcome]:
    if after is before:
        return before.likeliest[:5]
    return list(dict.fromkeys([*before.likeliest[:LISTED], *after.likeliest[:LISTED]]))


def as_html(experiment: Experiment, before: Run, after: Run) -> str:
    """Without edits, `after` is `before`."""

    def card(title: str, run: Run) -> str:
        best = run.likeliest[0]
        return (
            f"<div><small>{title}</small>{phrase(experiment.name(best), 'mark')}"
            f"<small><span>probability </span>{_figure(math.exp(run.log_p(best)))}</small></div>"
        )

    outcomes = compared(before, after)
    if after is before:
        rivals = [(experiment.name(each), math.exp(before.log_p(each))) for each in outcomes[1:]]
        waiting = "<div><small>After</small><small>Edit the attention, and compare.</small></div>"
        others = f'<p class="hint">The next likeliest</p>{ranking(rivals)}' if rivals else ""
        return f'<div class="pair">{card(experiment.noun, before)}{waiting}</div>{others}'

    rows = []
    for outcome in outcomes:
        was, now = (math.exp(run.log_p(outcome)) for run in (before, after))
        sign = "plus" if now > was else "minus" if now < was else ""
        rows.append(
            f"<tr><th>{phrase(experiment.name(outcome))}</th><td>{_figure(was)}</td>"
            f'<td>{_figure(now)}</td><td class="{sign}">{_figure(now - was, "+")}</td></tr>'
        )
    headings = "".join(f"<th>{x}</th>" for x in (experiment.noun, "Before", "After", "Change"))
    return (
        f'<div class="pair">{card("Before", before)}{card("After", after)}</div>'
        f"<table><thead><tr>{headings}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    )


def _figure(value: float, sign: str = "") -> str:
    """A small change is not passed off as none."""
    return "0" if not value else f"{value:{sign}{'.3f' if abs(value) >= 0.0005 else '.0e'}}"
