"""The files of a published model, from a local folder or from the Hugging Face hub."""

import importlib
import re
from pathlib import Path
from typing import Any

from minirc.errors import InputError
from minirc.files.writing import PathLike


def is_hub_id(source: PathLike) -> bool:
    """owner/name, unless it looks more like a mistyped path such as runs/bidfa."""
    match = isinstance(source, str) and re.fullmatch(r"(\w[\w.-]*)/[\w.-]+", source)
    return bool(match and not Path(match[1]).exists() and not match[0].endswith(".safetensors"))


def find(source: PathLike, name: str, example: str) -> Path:
    """The file in a local folder, or else in the hub's cache, fetched if it is not there yet."""
    lacking = InputError(
        f"the model {source} has no {name}; minirc needs config.json, tokenizer.json and "
        "model.safetensors, as `save_pretrained` of the model and of its tokeniser write them"
    )
    if Path(source).is_dir():
        if not Path(source, name).is_file():
            raise lacking
        return Path(source, name)

    hub, errors = from_extra("huggingface_hub"), from_extra("huggingface_hub.utils")
    try:
        return Path(hub.hf_hub_download(str(source), name))
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise InputError(
            f"{source} is neither a folder nor a model that you may read on the Hugging Face hub; "
            f"check its spelling, or try {example}"
        ) from error
    except Exception as error:  # which HTTP library's errors these are depends on the version
        offline = isinstance(error, errors.LocalEntryNotFoundError)
        if isinstance(error, errors.EntryNotFoundError) and not offline:
            raise lacking from error
        cause = "it cannot be reached, and the cache has no copy" if offline else error
        raise InputError(
            f"cannot fetch {name} of {source} from the Hugging Face hub ({cause}); check the name, "
            "the network and HF_HUB_OFFLINE, or give a local folder that holds the model"
        ) from error


def from_extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"published models need the `hub` extra ({error}); in the minirc checkout, "
            'run `pip install ".[hub]"`'
        ) from error
