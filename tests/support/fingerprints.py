"""Find the functions that each twinned layer runs in its plain form, and fingerprint them.

After a change to a layer and its twin, once their tests agree: python -m tests.support.fingerprints
"""

import inspect
import json
import sys
from operator import attrgetter
from pathlib import Path

import numpy as np

import minirc
from minirc import Tensor, nn
from minirc.fused import fingerprints
from minirc.fused.twins import fingerprint
from minirc.nn.gpt import GPTBlock
from minirc.reader import ReaderConfig
from minirc.reader.word_reader import WordReader
from minirc.squad.examples import Example

OPERATIONS = ("arithmetic", "elementwise", "probabilities", "reductions", "shaping")
OPERATIONS += ("further.arranging", "further.contracting")
NO_EQUATIONS = ("minirc.nn.takes", "minirc.nn.arguments", "minirc.nn.module", "minirc.nn.taps")
NO_EQUATIONS += ("minirc.nn.decoder_arguments",)
ENDINGS = ("__wrapped__.__code__", "forward.__code__", "__code__")
HEADER = '''"""The code that each twin was tested against; see twins.py. A command writes this file:

    python -m tests.support.fingerprints
"""

FINGERPRINTS: dict[str, dict[str, str]] = '''


def calls():
    """Each twinned layer, its arguments, and the kinds of sub-layer that its twin goes round."""
    x, gpt = Tensor(np.ones((2, 3, 4))), nn.GPT(3, 4, 2, 1, context=9)
    gpt([[1]], cache := gpt.new_cache())
    in_blocks = (
        GPTBlock,
        nn.CausalSelfAttention,
        nn.FeedForward,
        nn.Dropout,
        nn.LayerNorm,
        nn.Linear,
    )
    example = Example(("a", "b"), ("a",))
    config = ReaderConfig(hidden=2, modeling_layers=2)
    reader = WordReader.untrained(config, [example])
    in_bidaf = nn.BiDAF, nn.Dropout, nn.ModelingLayer, nn.GRUCell
    return [
        (nn.AdditiveScores(4, 4, 2), (x, x), ()),
        (nn.CharCNN(3), ([[1, 2]],), (nn.Embedding,)),
        (nn.Conv1d(4, 4, 3, padding=1, groups=4), (x,), ()),
        (nn.Dropout(), (x,), ()),
        (nn.FeedForward(4, 3, "gelu_tanh"), (x,), ()),
        (gpt, ([[1]], cache), in_blocks),
        (nn.GRU(4, 2, 2, bidirectional=True), (x,), (nn.GRUCell,)),
        (nn.LayerNorm(4), (x,), ()),
        (nn.Linear(4, 2), (x,), ()),
        (reader.model.eval(), (reader.batcher([example]),), in_bidaf),
    ]


def executed(layer, arguments, bypassed):
    """{code: its module} for all that runs, apart from the sub-layers that the twin calls too."""
    found, inside = {}, []

    def note(frame, event, _):
        if event == "call" and frame.f_code is nn.Module.__call__.__code__:
            if not isinstance(frame.f_locals["self"], (type(layer), *bypassed)):
                inside.append(frame)
        elif event == "return" and inside[-1:] == [frame]:
            inside.pop()
        elif event == "call" and not inside:
            found[frame.f_code] = frame.f_globals["__name__"]

    with minirc.plain():
        sys.setprofile(note)
        try:
            layer(*arguments)
        finally:
            sys.setprofile(None)
    return found


def paths(layer, arguments, bypassed):
    """Every name, from `minirc` down, by which the plain form reaches its functions."""
    ran = {
        code: module
        for code, module in executed(layer, arguments, bypassed).items()
        if module in [f"minirc.autograd.{name}" for name in (*OPERATIONS, "methods", "random")]
        or module in ("minirc.reader.model", "minirc.reader.parts")
        or (module.startswith("minirc.nn.") and module not in NO_EQUATIONS)
    }
    names = [f"autograd.Tensor.{name}" for name in dir(Tensor)]
    for module in set(ran.values()) - {"minirc.autograd.methods"}:
        for name, value in vars(sys.modules[module]).items():
            names.append(path := f"{module.removeprefix('minirc.')}.{name}")
            names += [f"{path}.{key}" for key in vars(value)] if inspect.isclass(value) else []
    for name in names:
        for path in (f"{name}.{ending}" for ending in ENDINGS):
            try:
                value = attrgetter(name)(minirc)
                if inspect.isclass(value) or attrgetter(path)(minirc) not in ran:
                    continue
            except AttributeError:
                continue
            primitive = isinstance(value, minirc.autograd.Primitive)
            yield f"{name}.forward.__code__" if primitive else path
            break
    yield from (f"{public_path(kind)}.__call__.__code__" for kind in bypassed)


def public_path(kind):
    exported = hasattr(nn, kind.__name__)
    return f"{'nn' if exported else kind.__module__.removeprefix('minirc.')}.{kind.__name__}"


def measure():
    return {
        type(call[0]).__name__: {
            p: fingerprint(attrgetter(p)(minirc)) for p in sorted(paths(*call))
        }
        for call in calls()
    }


if __name__ == "__main__":
    table = json.dumps(measure(), indent=4).replace('"\n', '",\n').replace("    }\n", "    },\n")
    Path(fingerprints.__file__).write_text(HEADER + table + "\n", "utf-8")
