"""Making and saving a figure, under the names that the lessons use."""

from minirc.files.pictures import literal, new_figure, render, save_figure

__all__ = ["literal", "new_figure", "render", "save_figure"]
