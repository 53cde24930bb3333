"""The files of a published model, from a local folder or from the Hugging Face hub."""

import importlib
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minirc.errors import InputError
from minirc.files.reading import read_text
from minirc.files.writing import PathLike


def is_hub_id(source: PathLike) -> bool:
    """owner/name, unless it looks more like a mistyped path such as runs/bidfa."""
    match = isinstance(source, str) and re.fullmatch(r"(\w[\w.-]*)/[\w.-]+", source)
    return bool(match and not Path(match[1]).exists() and not match[0].endswith(".safetensors"))


def find(source: PathLike, name: str, example: str) -> Path:
    """The file in a local folder, or else in the hub's cache, fetched if it is not there yet."""
    lacking = InputError(
        f"the model {source} has no {name}; minirc needs config.json, tokenizer.json and "
        "model.safetensors or all its shards, as `save_pretrained` of the model and of its "
        "tokeniser write them"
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


def published_config(source: PathLike, architectures: list[str], example: str) -> dict[str, Any]:
    """config.json, if it names one of these architectures."""
    path = find(source, "config.json", example)
    try:
        config = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not JSON ({error}); fetch or save it again") from error
    fields = config if isinstance(config, dict) else {}
    if fields.get("architectures") not in [[name] for name in architectures]:
        kind = fields.get("architectures") or fields.get("model_type") or "no architecture"
        raise InputError(
            f"the config.json of {source} names {kind}, and minirc runs only "
            f"{' and '.join(architectures)}; try {example}"
        )
    return config


def published_tokenizer(source: PathLike, example: str) -> Any:
    """tokenizer.json, set to keep every piece of a text and to add no padding."""
    library, path = from_extra("tokenizers"), find(source, "tokenizer.json", example)
    try:
        tokenizer = library.Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises nothing narrower
        raise InputError(f"cannot read {path} ({error}); fetch or save it again") from error
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def published_arrays(source: PathLike, example: str) -> dict[str, NDArray[np.float32]]:
    """A model's weights in float32, by their published names."""
    from safetensors import SafetensorError, safe_open

    arrays = {}
    for path in _weight_files(source, example):
        try:
            with safe_open(path, "numpy", backend="pread") as file:  # mapped, it would count twice
                for name in file.keys():  # noqa: SIM118 (it is not a dict)
                    if file.get_slice(name).get_dtype() == "BF16":
                        from_extra("ml_dtypes")  # importing it teaches NumPy bfloat16
                    arrays[name] = file.get_tensor(name).astype(np.float32, copy=False)
        except (SafetensorError, TypeError, AttributeError) as error:  # as for 8-bit floats
            raise InputError(
                f"cannot read {path} ({error}); fetch it again, or save it in float32, float16 "
                "or bfloat16"
            ) from error
    return arrays


def _weight_files(source: PathLike, example: str) -> list[Path]:
    """One file, or else the shards that an index lists."""
    try:
        return [find(source, "model.safetensors", example)]
    except InputError as lacking:
        try:
            index = find(source, "model.safetensors.index.json", example)
        except InputError:
            raise lacking from lacking.__cause__
    try:
        shards = {Path(name).name for name in json.loads(read_text(index))["weight_map"].values()}
    except (json.JSONDecodeError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{index} lists no shards; fetch or save it again") from error
    return [find(source, name, example) for name in sorted(shards)]


def from_extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"published models need the `hub` extra ({error}); in the minirc checkout, "
            'run `pip install ".[hub]"`'
        ) from error
