"""The result before the edits and after them, side by side, as HTML."""

from minirc.lab.experiment import Run, Scene
from minirc.pages.markup import phrase
from minirc.pages.results import ranking


def as_html(scene: Scene) -> str:
    experiment, before, after = scene.experiment, scene.before, scene.after

    def card(title: str, run: Run) -> str:
        best = run.likeliest[0]
        return (
            f"<div><small>{title}</small>{phrase(experiment.name(best), 'mark')}"
            f"<small><span>probability </span>{run.p(best):.3f}</small></div>"
        )

    if after is before:
        rivals = [(experiment.name(each), before.p(each)) for each in scene.outcomes[1:]]
        waiting = "<div><small>After</small><small>Edit the attention, and compare.</small></div>"
        others = f'<p class="hint">The next likeliest</p>{ranking(rivals)}' if rivals else ""
        return f'<div class="pair">{card(experiment.noun, before)}{waiting}</div>{others}'

    rows = []
    for outcome in scene.outcomes:
        was, now = before.p(outcome), after.p(outcome)
        colour = "plus" if now > was else "minus" if now < was else ""
        change = f"{now - was:+.3f}" if colour else "0"  # even a tiny change keeps its sign
        rows.append(
            f"<tr><th>{phrase(experiment.name(outcome))}</th><td>{was:.3f}</td>"
            f'<td>{now:.3f}</td><td class="{colour}">{change}</td></tr>'
        )
    headings = "".join(f"<th>{x}</th>" for x in (experiment.noun, "Before", "After", "Change"))
    return (
        f'<div class="pair">{card("Before", before)}{card("After", after)}</div>'
        f"<table><thead><tr>{headings}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    )
