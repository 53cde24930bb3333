"""The exercises from easy to hard, each with the calls on which it is graded."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from minirc import nn
from minirc.course.exercises.marking import Marker, check_engine

MASK = np.array([[True, True, True, True], [True, False, False, False], [True, True, False, False]])
LONG_MASK = np.arange(5) < np.array([[2], [5], [3]])


@dataclass(frozen=True)
class Exercise:
    name: str
    level: str
    mark: Callable[[Marker], None]  # raises AssertionError, with a hint, if the work is wrong

    @property
    def file_name(self) -> str:
        return f"{self.name}.py"

    @property
    def starter(self) -> str:
        folder = files("minirc.course.exercises.starters")
        return folder.joinpath(self.file_name).read_text(encoding="utf-8")

    @property
    def title(self) -> str:
        return str(ast.get_docstring(ast.parse(self.starter))).splitlines()[0].rstrip(".")


EXERCISES: dict[str, Exercise] = {}


def exercise(level: str) -> Callable[[Callable[[Marker], None]], None]:
    def register(mark: Callable[[Marker], None]) -> None:
        EXERCISES[mark.__name__] = Exercise(mark.__name__, level, mark)

    return register


@exercise("easy")
def derive_sigmoid(m: Marker) -> None:
    m.call("sigmoid", m.normal(2, 3))
    m.call("sigmoid", 5 * m.normal(7))


@exercise("easy")
def derive_matmul(m: Marker) -> None:
    m.call("matmul", m.normal(3, 3), m.normal(3, 3))  # square first: it gets the better hints
    m.call("matmul", m.normal(2, 3), m.normal(3, 4))


@exercise("easy")
def derive_embedding(m: Marker) -> None:
    m.call("embedding", m.normal(5, 2), ids=np.array([[3, 0, 1]]))
    m.call("embedding", m.normal(5, 4), ids=np.array([[2, 2, 0], [3, 0, 2]]))


@exercise("easy")
def write_heads(m: Marker) -> None:
    m.call("split_heads", np.arange(8.0).reshape(1, 2, 4), 2)
    m.call("split_heads", m.normal(2, 5, 12), 3)
    m.call("merge_heads", np.arange(8.0).reshape(1, 2, 2, 2))
    m.call("merge_heads", m.normal(2, 3, 5, 4))


@exercise("easy")
def debug_self_attention(m: Marker) -> None:
    m.attention()


@exercise("easy")
def debug_cross_attention(m: Marker) -> None:
    m.attention(cross=True)


@exercise("easy")
def debug_rms_norm(m: Marker) -> None:
    m.call("rms_norm", m.normal(2, 3), m.normal(3))


@exercise("medium")
def derive_max_pool(m: Marker) -> None:
    m.call("max_pool", m.normal(2, 4, 3))
    m.call("max_pool", np.array([[[4.0], [4.0], [1.0]]]))


@exercise("medium")
def derive_softmax(m: Marker) -> None:
    m.call("softmax", m.normal(3, 5))
    m.call("softmax", m.normal(2, 3, 4))
    m.call("softmax", np.array([1000.0, 1001.0, 999.0]))


@exercise("medium")
def derive_cross_entropy(m: Marker) -> None:
    m.call("cross_entropy", m.normal(3, 5), targets=np.array([4, 0, 4]))
    m.call("cross_entropy", np.array([[1000.0, 999.0, 0.0]]), targets=np.array([2]))


@exercise("medium")
def write_masked_attention(m: Marker) -> None:
    m.attention(cross=True)


@exercise("medium")
def write_causal_attention(m: Marker) -> None:
    m.attention(causal=True)


@exercise("medium")
def debug_scores(m: Marker) -> None:
    m.call("scores", m.normal(3, 5), m.normal(3, 5))
    m.call("scores", m.normal(4, 2), m.normal(4, 2))


@exercise("medium")
def debug_bigru(m: Marker) -> None:
    left, right = nn.GRUCell(1, 1), nn.GRUCell(1, 1)
    m.call("bigru", np.array([[[0.5], [9.0]]]), np.array([[True, False]]), left, right)
    m.call("bigru", m.normal(3, 4, 2), MASK, nn.GRUCell(2, 5), nn.GRUCell(2, 5))


@exercise("medium")
def debug_backward(m: Marker) -> None:
    check_engine(m.work)


@exercise("hard")
def derive_layer_norm(m: Marker) -> None:
    m.call("layer_norm", m.normal(3, 5), m.normal(5), m.normal(5))
    m.call("layer_norm", 0.01 * m.normal(2, 6), m.normal(6), m.normal(6))


@exercise("hard")
def derive_attention(m: Marker) -> None:
    m.call("attention", m.normal(2, 3, 5), m.normal(2, 3, 5), m.normal(2, 3, 4))
    m.call("attention", m.normal(2, 3, 6), m.normal(2, 4, 6), m.normal(2, 4, 5))


@exercise("hard")
def write_bidaf(m: Marker) -> None:
    c, q, w = m.normal(3, 5, 2), m.normal(3, 4, 2), m.normal(3, 2)
    m.call("bidaf", c[:1, :3], q[:1, :2], w, np.ones((1, 3), bool), np.ones((1, 2), bool))
    m.call("bidaf", c, q, w, LONG_MASK, MASK)


@exercise("hard")
def write_pointer(m: Marker) -> None:
    h, state, w, v = m.normal(3, 5, 2), m.normal(3, 2), m.normal(2, 2, 4), m.normal(4)
    m.call("pointer", h, state, w, v, nn.GRUCell(2, 2), LONG_MASK)


@exercise("hard")
def derive_gru_step(m: Marker) -> None:
    m.call("gru_step", m.normal(2, 5), m.normal(2, 4), m.normal(3, 5, 4), m.normal(3, 4, 4))
