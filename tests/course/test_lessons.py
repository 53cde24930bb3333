import base64
import io
import os
import sys
from types import ModuleType

import IPython.display
import pytest
from PIL import Image

from minirc.course.lessons import new_plot, show


@pytest.mark.parametrize("kernel", ["ipykernel", "pyodide_kernel"])
def test_a_notebook_is_sent_the_picture_as_text_and_no_file_is_saved(kernel, tmp_path, monkeypatch):
    shown = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setitem(sys.modules, kernel, ModuleType(kernel))
    monkeypatch.setattr(
        IPython.display, "display_png", lambda data, **how: shown.extend([data, how])
    )
    show(new_plot(title="Training", xlabel="step", ylabel="loss"), "name")
    assert shown.pop() == {"raw": True, "metadata": {"alt": "Training. loss against step"}}
    [text] = shown
    assert isinstance(text, str)
    assert Image.open(io.BytesIO(base64.b64decode(text))).size == (650, 320)
    assert not os.listdir(tmp_path)
