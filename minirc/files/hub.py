"""The files of a published model, from a local folder or from the Hugging Face hub."""

import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minirc.errors import InputError
from minirc.files.reading import from_extra, read_text
from minirc.files.writing import PathLike

ADAPTER = "adapter_config.json"  # peft's


class MissingFileError(InputError):
    """The model has no such file."""


def is_published(source: PathLike) -> bool:
    """A folder that transformers or peft wrote, or the hub's owner/name or owner/name@revision.

    runs/bidfa is taken for a mistyped path, if runs/ holds runs.
    """
    if (path := Path(source).expanduser()).exists():
        return (path / "config.json").is_file() or (path / ADAPTER).is_file()
    name = isinstance(source, str) and re.fullmatch(r"(\w[\w.-]*)/[\w.-]+(@[\w./-]+)?", source)
    if not name or path.suffix == ".safetensors":
        return False
    runs = [Path(name[1]), *Path(name[1]).glob("*")]
    return bool(name[2]) or not any((run / "metrics.jsonl").exists() for run in runs)


class PublishedFiles:
    """One model's files. On the hub, all come from the commit that config.json came from.

    config.json is read at once, so that a model we cannot run costs no large download.
    """

    def __init__(self, source: PathLike) -> None:
        self.source, self.folder = source, Path(source).expanduser()
        self.repository, _, self.revision = str(source).partition("@")
        self.unreachable: list[str] = []  # files that the model may or may not have
        try:
            path = self.find("config.json")
        except MissingFileError:
            self._refuse_adapter()
            raise
        self.revision = path.parent.name  # the hub's cache has a folder for each commit
        self.config = _fields(path)
        self._refuse_adapter()

    @property
    def exact_name(self) -> str:
        """It names these very files later too, and from any working folder."""
        if self.folder.is_dir():
            return str(self.folder.resolve())
        return f"{self.repository}@{self.revision}"

    def find(self, name: str) -> Path:
        """The file in a local folder, or else in the hub's cache, fetched if it is not there."""
        if not self.folder.is_dir():
            return self._fetch(name)
        if not (self.folder / name).is_file():
            raise self._missing(name)
        return self.folder / name

    def optional(self, name: str) -> Path | None:
        try:
            return self.find(name)
        except InputError as error:
            self.unreachable += [name] * (not isinstance(error, MissingFileError))
            return None

    def fields(self, name: str) -> dict[str, Any]:
        """What a JSON file holds that not every model has."""
        return _fields(path) if (path := self.optional(name)) else {}

    def _refuse_adapter(self) -> None:
        """transformers would apply it, so the weights beside it are only a part of the model."""
        if self.optional(ADAPTER):
            raise InputError(
                f"{self.source} holds an adapter in peft's format, which minirc does not read. "
                "Merge it with peft first. With the adapter_* files moved to a folder that has no "
                "model, open that with peft's AutoPeftModelForCausalLM or the class for its task, "
                "and call `.merge_and_unload().save_pretrained(NEW)`. Save the tokenizer in NEW too"
            )

    def tokenizer(self) -> Any:
        path = self.find("tokenizer.json")
        return tokenizer_from(read_text(path), path)

    def arrays(self) -> dict[str, NDArray[np.float32]]:
        """The weights in float32, by their published names."""
        from safetensors import SafetensorError

        if self.config.get("quantization_config"):
            raise InputError(
                f"cannot run {self.source}: its config.json has a quantization_config, and minirc "
                "reads only float32, float16 and bfloat16; use the model that it was made from"
            )
        arrays: dict[str, NDArray[np.float32]] = {}
        for path in self._weight_files():
            try:
                arrays |= _arrays_in(path)
            except (SafetensorError, TypeError, AttributeError) as error:  # as for 8-bit floats
                raise InputError(
                    f"cannot read {path} ({error}); fetch it again, or save it in float32, float16 "
                    "or bfloat16"
                ) from error
        return arrays

    def _weight_files(self) -> list[Path]:
        """One file, or else the shards that an index lists."""
        try:
            return [self.find("model.safetensors")]
        except InputError:
            if not (index := self.optional("model.safetensors.index.json")):
                raise
        try:
            shards = {Path(name).name for name in _fields(index)["weight_map"].values()}
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{index} lists no shards; fetch or save it again") from error
        return [self.find(name) for name in sorted(shards)]

    def _fetch(self, name: str) -> Path:
        hub, errors = from_extra("huggingface_hub"), from_extra("huggingface_hub.utils")
        # The cache also remembers which files a commit lacks, so those need no network either.
        cached = re.fullmatch("[0-9a-f]{40}", self.revision) and hub.try_to_load_from_cache(
            self.repository, name, revision=self.revision
        )
        if cached is hub._CACHED_NO_EXIST:
            raise self._missing(name)
        try:
            return Path(hub.hf_hub_download(self.repository, name, revision=self.revision or None))
        except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
            raise InputError(
                f"{self.source} does not exist, as a folder or as a model that you may read on the "
                "Hugging Face hub; check its spelling. If it is private or a gated model: ask for "
                "access on its page, and set HF_TOKEN to an access token of your account"
            ) from error
        except errors.RevisionNotFoundError as error:
            raise InputError(
                f"{self.repository} has no revision {self.revision}; after the @, give one of its "
                "branches, tags or commits"
            ) from error
        except Exception as error:  # which HTTP library's errors these are depends on the version
            offline = isinstance(error, errors.LocalEntryNotFoundError)
            # A mirror of the hub says only 404, which the library takes for a failed connection.
            status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
            if isinstance(error, errors.EntryNotFoundError) and (status == 404 or not offline):
                raise self._missing(name) from error
            cause = "it cannot be reached, and the cache has no copy" if offline else error
            raise InputError(
                f"cannot fetch {name} of {self.source} from the Hugging Face hub ({cause}); check "
                "the name, the network and HF_HUB_OFFLINE, or give a local folder with the model"
            ) from error

    def _missing(self, name: str) -> MissingFileError:
        return MissingFileError(
            f"the model {self.source} has no {name}; minirc needs config.json, tokenizer.json and "
            "model.safetensors or all its shards, as `save_pretrained` of the model and of its "
            "tokenizer write them"
        )


def tokenizer_from(text: str, origin: object = "the stored tokenizer") -> Any:
    """From the text of a tokenizer.json, set to keep every piece and to add no padding."""
    library = from_extra("tokenizers")
    try:
        tokenizer = library.Tokenizer.from_str(text)
    except Exception as error:  # the library raises nothing narrower
        raise InputError(
            f"tokenizers {library.__version__} cannot read {origin} ({error}); if a newer "
            'release saved it, run `pip install -U "tokenizers<1"`, or else fetch it again'
        ) from error
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _fields(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not JSON ({error}); fetch or save it again") from error
    return value if isinstance(value, dict) else {}


def _arrays_in(path: Path) -> dict[str, NDArray[np.float32]]:
    """What was read from an open file stays in memory twice. So each array opens it afresh."""
    from safetensors import safe_open

    with safe_open(path, "numpy") as file:
        parts = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        if any(part.get_dtype() == "BF16" for part in parts.values()):
            from_extra("ml_dtypes")  # importing it teaches NumPy bfloat16
        largest_first = sorted(parts, key=lambda name: -math.prod(parts[name].get_shape()))
    arrays = {}
    for name in largest_first:
        with safe_open(path, "numpy") as file:
            arrays[name] = file.get_tensor(name).astype(np.float32, copy=False)
    return arrays
