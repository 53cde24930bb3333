"""What a model made of its text, as HTML for the top of its page."""

from collections.abc import Iterable, Sequence

import numpy as np

from minirc.autograd import Array
from minirc.pages.markup import direction, literal, phrase, visible

Ranked = Iterable[tuple[str, float]]  # texts, each with its probability
LISTED = 5  # likeliest starts, and likeliest ends
FAINTEST = 0.002  # a lower probability gets no bar, so that no chart has more than 500


def answer(question: str, context: str, text: str, start: int, end: int, probability: float) -> str:
    return f"""<header>
  {phrase(question, "h1")}
  <p class="verdict">{phrase(text, "mark")}
    <span>probability {probability:.3f}</span></p>
  {quotation(context[:start].lstrip(), text, context[end:].rstrip())}
</header>"""


def odds(tokens: Sequence[str], p_start: Array, p_end: Array, rivals: Ranked) -> str:
    return f"""<div class="odds">
  <section id="starts"><h2>Where it starts</h2>{_distribution(tokens, p_start)}</section>
  <section id="ends"><h2>Where it ends</h2>{_distribution(tokens, p_end)}</section>
  <section id="next-best">
    <h2>The next-best spans</h2>
    <p class="hint">A span's probability is that of its start times that of its end.</p>
    {ranking(rivals)}
  </section>
</div>"""


def _distribution(tokens: Sequence[str], p: Array) -> str:
    """A bar for each token from the passage's first to its last, and the likeliest by name."""
    width = max(1, len(p) / 150)
    bars = "".join(
        f'<rect x="{i}" y="{1 - p[i]:.3f}" width="{width:.2f}" height="{p[i]:.3f}">'
        f"<title>{literal(tokens[i])}: {p[i]:.3f}</title></rect>"
        for i in np.flatnonzero(p >= FAINTEST).tolist()
    )
    return (
        f'<svg viewBox="0 0 {len(p) - 1 + width:.2f} 1" preserveAspectRatio="none" role="img" '
        f'aria-label="The probability of each token, from 0 to 1">{bars}</svg>'
        f'<p class="axis"><span>token 1</span><span>{len(p):,}</span></p>'
        + ranking((visible(tokens[i]), p[i]) for i in np.argsort(-p, kind="stable")[:LISTED])
    )


def continuation(prompt: str, written: str, likeliest: Ranked) -> str:
    return f"""<header>
  <h1>{"The prompt, and what the model wrote" if written else "The prompt"}</h1>
  {quotation(prompt, written)}
</header>
<section class="comparison" id="next-best">
  <h2>The likeliest tokens after the prompt</h2>{ranking(likeliest)}
</section>"""


def quotation(before: str, marked: str, after: str = "") -> str:
    """A paragraph with one part marked."""
    inside = literal(before) + (marked and f"<mark>{literal(marked)}</mark>") + literal(after)
    return f'<p id="context" dir="{direction(before + marked + after)}">{inside}</p>'


def ranking(rows: Ranked) -> str:
    """Each text with its probability, as a number and as a bar."""
    items = "".join(
        f'<li style="--p:{p:.1%}">{phrase(text)}<span>{p:.3f}</span></li>' for text, p in rows
    )
    return f'<ol class="ranking">{items}</ol>'
