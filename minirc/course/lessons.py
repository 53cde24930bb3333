"""What the lessons in tutorials/ share: showing pictures, a quick training, and optional data."""

import base64
import io
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

import minirc
from minirc.lm import LanguageModel
from minirc.reader import Reader, ReaderConfig, TrainSettings
from minirc.reader.trainer import ReaderTrainer
from minirc.reader.word_reader import WordReader
from minirc.squad import Question, read_questions
from minirc.squad.downloads import cached
from minirc.squad.examples import training_examples
from minirc.training.progress import ProgressBar
from minirc.viz.figures import new_figure, render, save_figure

DISTILBERT = "distilbert/distilbert-base-cased-distilled-squad"
GPT2 = "openai-community/gpt2"
SMALL: dict[str, Any] = {"hidden": 24, "word_dim": 16, "char_dim": 8, "filters": 8, "dropout": 0.0}
T = TypeVar("T")


def new_plot(**labels: Any) -> Axes:
    """Empty axes with these settings, such as `xlabel` and `yscale`."""
    axes = new_figure(6.5, 3.2).subplots()
    axes.set(**labels)
    axes.grid(alpha=0.3)
    return axes


def small_png(figure: Figure) -> str:
    """A PNG in base 64. Its palette of 256 colours makes a notebook about a third as large."""
    small = io.BytesIO()
    image = Image.open(io.BytesIO(render(figure))).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(small, "png", optimize=True)
    return base64.b64encode(small.getvalue()).decode()


def described(figure: Figure) -> str:
    """A plot in words, for a reader who cannot see it: its own titles, axes and legend."""
    sentences = [figure.get_suptitle()]
    for axes in (axes for axes in figure.axes if axes.get_label() != "<colorbar>"):
        title = " ".join(map(axes.get_title, ("left", "center", "right"))).strip()  # type: ignore[arg-type]
        labels = " against ".join(filter(None, [axes.get_ylabel(), axes.get_xlabel()]))
        said = [title, labels, ", ".join(axes.get_legend_handles_labels()[1])]
        texts = [text.get_text() for text in (*axes.texts, *axes.get_xticklabels())]
        sentences += said if any(said) else [", ".join(texts[:20])]
    return ". ".join(dict.fromkeys(" ".join(s.split()) for s in sentences if s.strip()))


def show(picture: Figure | Axes, name: str) -> None:
    """In a notebook, display the picture. In a script, save it as runs/tutorials/NAME.png."""
    figure = picture.figure
    assert isinstance(figure, Figure)
    if sys.modules.keys() & {"ipykernel", "pyodide_kernel"}:  # Jupyter, or JupyterLite
        metadata = {"alt": described(figure)}
        sys.modules["IPython.display"].display_png(small_png(figure), raw=True, metadata=metadata)
    else:
        path = Path("runs", "tutorials", f"{name}.png")
        save_figure(figure, path)
        print(f"Picture: {path}")


def train_small(
    preset: str, questions: Sequence[Question], steps: int, bar: ProgressBar | None = None
) -> WordReader:
    """A narrow reader of this preset, trained in memory."""
    minirc.seed(0)
    examples = training_examples(questions)
    reader = WordReader.untrained(ReaderConfig.preset(preset, **SMALL), examples)
    trainer = ReaderTrainer(reader, examples, TrainSettings(lr=0.01, cooldown=0.3))
    with minirc.fast():
        for step in range(steps):
            loss, count = trainer.step(step / steps)
            if bar is not None:
                bar.advance((step + 1) / steps, loss, count)
    reader.model.eval()
    return reader


def real_squad() -> list[Question]:
    """SQuAD's dev questions if they have been downloaded. If not, says how, and returns none."""
    if path := cached("dev"):
        return read_questions(path)
    print("Skipped: this cell needs SQuAD. Get it with `minirc download squad`.")
    return []


def novel() -> str:
    """Jane Austen's Persuasion (1818), which is in the public domain and ships with minirc."""
    return (resources.files("minirc_data") / "persuasion.txt").read_text("utf-8")


def published_reader() -> Reader | None:
    """DistilBERT if it has been downloaded. If not, says how, and returns None."""
    command = f'ask --model {DISTILBERT} --context "It is noon." --question "When is it?"'
    return _if_downloaded(Reader.load, DISTILBERT, "DistilBERT", command)


def published_gpt2() -> LanguageModel | None:
    """GPT-2 if it has been downloaded. If not, says how, and returns None."""
    command = f'lm generate --model {GPT2} --prompt "It is"'
    return _if_downloaded(LanguageModel.load, GPT2, "GPT-2", command)


def _if_downloaded(load: Callable[[Path], T], model: str, name: str, command: str) -> T | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # it misses progress widgets in a notebook
            from huggingface_hub import try_to_load_from_cache

        weights = try_to_load_from_cache(model, "model.safetensors")
        if isinstance(weights, str):
            return load(Path(weights).parent)
    except ImportError:
        pass
    print(
        f'Skipped: this cell needs {name}. In the checkout, run `pip install ".[hub]"`, then\n'
        f"`minirc {command}`."
    )
    return None
