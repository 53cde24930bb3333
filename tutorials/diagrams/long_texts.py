"""The diagrams of lessons 26 to 28."""

from itertools import pairwise

from matplotlib.figure import Figure

from minirc.course.diagrams import diagram


def attention_with_a_learned_sink() -> Figure:
    sink, drop, mix = "the sink's\nscore s", "drop the\nlast column", "weighted\nsum"
    boxes = {"scores": (0, 0), "append": (1, 0), sink: (1, 1), "softmax": (2, 0), drop: (3, 0)}
    boxes |= {mix: (4, 0), "V": (4, 1), "O": (5, 0)}
    arrows = [
        ("scores", "append", "(N, N)"),
        (sink, "append", "(N, 1)"),
        ("append", "softmax", "(N, N + 1)"),
        ("softmax", drop, "(N, N + 1)"),
        (drop, mix, "(N, N)"),
        ("V", mix, "(N, d)"),
        (mix, "O", "(N, d)"),
    ]
    return diagram(boxes, arrows)


def delta_rule_step() -> Figure:
    old, read, delta = "old\nstate S", "read:\nkS", "delta:\nv - kS"
    write, answer = "write: add\n" + r"$\beta\,k^\top$ delta", "read:\nqS"
    boxes = {old: (0, 0), read: (1, 0), delta: (2, 0), write: (3, 0), answer: (4, 0), "o": (5, 0)}
    boxes |= {"k": (1, 1), "v": (2, 1), "k, β": (3, 1), "q": (4, 1)}
    arrows = [
        (old, read, "(d, d)"),
        ("k", read, ""),
        (read, delta, "(1, d)"),
        ("v", delta, ""),
        (delta, write, "(1, d)"),
        ("k, β", write, ""),
        (old, write, "(d, d)", "above"),
        (write, answer, "new S (d, d)"),
        ("q", answer, ""),
        (answer, "o", "(1, d)"),
    ]
    return diagram(boxes, arrows)


def flops_of_a_token() -> Figure:
    block = ["$W_Q, W_K, W_V$\n$6D^2$", "$QK^\\top$\n$2ND$", "weights × values\n$2ND$"]
    block += ["$W_O$\n$2D^2$", "MLP\n$16D^2$"]
    names = ["x", *block, "logits\n$2DV$"]
    boxes = {name: (column, 0) for column, name in enumerate(names)}
    arrows = [(start, end, "") for start, end in pairwise(names)]
    return diagram(boxes, arrows, {"each of L blocks": block})
