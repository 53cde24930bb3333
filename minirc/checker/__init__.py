"""minirc.gradcheck: it tells whether a gradient is wrong, and if so where and why.

Read check.py first. It leans on, from the bottom up:

calling.py      what a call asks for: a tuple of inputs, a second derivative
subject.py      the function and its inputs, as float64 copies, with the randomness held still
trace.py        one recorded run: its outputs as a vector, and autograd's gradients
differences.py  finite differences along one direction, with steps of many sizes
slopes.py       what they say of autograd's slope: confirmed, wrong, a kink, or lost in rounding
compare.py      the same for every entry, or for a few random directions
replay.py       the same for each recorded operation alone, which finds the one at fault
side_effects.py a backward that fails, writes into an array, or differs at its second call
evidence.py     the numbers behind a failure
causes.py       the mistakes that those numbers prove, such as a flipped sign
locating.py     the faulty line, from chain.py (the chain rule) and repairs.py (small edits)
source.py       the copies of a primitive that those two run, and trial.py their quick test
cuts.py         values that reach the output behind autograd's back
not_finite.py   where a NaN comes from
results.py      the report and the error
"""

from minirc.checker.check import gradcheck
from minirc.checker.locating import search_seconds
from minirc.checker.results import GradcheckError, GradcheckReport

__all__ = ["GradcheckError", "GradcheckReport", "gradcheck", "search_seconds"]
