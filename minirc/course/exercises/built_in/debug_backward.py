"""Find the bug: an autograd engine that is sometimes right.

This engine for single numbers gets x·y + z right, but not every formula. The local derivatives
are all correct. Fix `backward`.
"""


class Value:
    """A number, with the Values that it was made from and its derivative by each."""

    def __init__(self, data: float, *inputs: tuple["Value", float]) -> None:
        self.data, self.inputs, self.grad = data, inputs, 0.0

    def __add__(self, other: "Value") -> "Value":
        return Value(self.data + other.data, (self, 1), (other, 1))

    def __mul__(self, other: "Value") -> "Value":
        return Value(self.data * other.data, (self, other.data), (other, self.data))


def backward(output: Value) -> None:
    """Leave d output / d value in the `.grad` of every Value behind `output`."""
    output.grad = 1.0
    # BEGIN SOLUTION
    # STARTER: waiting, seen = [output], {output}
    # STARTER: while waiting:
    # STARTER:     value = waiting.pop()
    # STARTER:     for source, derivative in value.inputs:
    # STARTER:         source.grad += value.grad * derivative
    # STARTER:         if source not in seen:
    # STARTER:             seen.add(source)
    # STARTER:             waiting.append(source)
    order: dict[Value, None] = {}  # each Value after all of its inputs

    def visit(value: Value) -> None:
        if value not in order:
            for source, _ in value.inputs:
                visit(source)
            order[value] = None

    visit(output)
    for value in reversed(order):  # so its gradient is complete before it is passed on
        for source, derivative in value.inputs:
            source.grad += value.grad * derivative
    # END SOLUTION


# BEGIN CASES
from minirc.course.exercises.cases import Case, mistake, part

LOST = "gradient that does not arrive", "Begin with 1 at the output, and pass it to both inputs."
TWICE = "a value that is used twice", "Add up the gradients from its uses, and pass that on once."
EARLY = "wrong order", "A value passes its gradient on before all its uses have added to it."
FORMULAS = {
    "L = x * y": LOST,
    "h = x * y; L = h * h": TWICE,
    "h = x * y; g = h * h; L = g + h": EARLY,
    "h = x * y; g = h * h; L = h + g": EARLY,
    "h = x + y; g = h * x; f = g * y; e = f + g; d = h * e; L = d + f": EARLY,
}
CASES = [Case("engine", "backward", (*f.split("; "),), hint=hint) for f, hint in FORMULAS.items()]
PARTS = [part("the bug", 10, *CASES)]
MISTAKES = [
    mistake("overwriting", "Add up the gradients from a value's uses with +=.", "+=", "="),
    mistake("inputs before outputs", "Begin at the output.", "reversed(order)", "order"),
]
