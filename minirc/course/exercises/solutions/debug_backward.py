"""Solution: an autograd engine that is sometimes right."""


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
    order: dict[Value, None] = {}  # each Value after all of its inputs

    def visit(value: Value) -> None:
        if value not in order:
            for source, _ in value.inputs:
                visit(source)
            order[value] = None

    visit(output)
    output.grad = 1.0
    for value in reversed(order):  # so its gradient is complete before it is passed on
        for source, derivative in value.inputs:
            source.grad += value.grad * derivative
