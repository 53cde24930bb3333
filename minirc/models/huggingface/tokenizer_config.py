"""tokenizer_config.json, which transformers lets overrule parts of tokenizer.json."""

from typing import Any

from minirc.files.hub import PublishedFiles
from minirc.files.reading import from_extra, read_text
from minirc.models.huggingface.family import Config

AS_IT_IS = ("PreTrainedTokenizerFast", "TokenizersBackend")  # these classes overrule nothing
ROLES = [f"{role}_token" for role in ("bos", "eos", "unk", "pad", "sep", "cls", "mask")]
LISTS = ["additional_special_tokens", "extra_special_tokens"]
FLAGS = ["content", "single_word", "lstrip", "rstrip", "normalized", "special"]


def read_tokenizer(files: PublishedFiles, is_bert: bool) -> tuple[Any, dict[str, Any]]:
    """The tokenizer that transformers would make, and the settings that an export hands on."""
    library, tokenizer = from_extra("tokenizers"), files.tokenizer()
    settings = files.fields("tokenizer_config.json")
    overrules = bool(settings) and settings.get("tokenizer_class") not in AS_IT_IS
    added = settings.pop("added_tokens_decoder", None)
    if added is None:  # as older versions wrote it
        settings |= files.fields("special_tokens_map.json")
    settings |= {key: _as_text(settings[key]) for key in [*ROLES, *LISTS] if key in settings}
    if template := files.optional("chat_template.jinja"):
        settings["chat_template"] = read_text(template)

    if is_bert:
        tokenizer.encode_special_tokens = bool(settings.get("split_special_tokens"))
        if overrules and isinstance(tokenizer.normalizer, library.normalizers.BertNormalizer):
            tokenizer.normalizer = library.normalizers.BertNormalizer(
                handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
                strip_accents=settings.get("strip_accents"),
                lowercase=settings.get("do_lower_case", True),
            )
        return tokenizer, settings

    if overrules and isinstance(tokenizer.pre_tokenizer, library.pre_tokenizers.ByteLevel):
        tokenizer.pre_tokenizer.add_prefix_space = bool(settings.get("add_prefix_space"))
    for _, token in sorted((added or {}).items(), key=lambda entry: int(entry[0])):
        tokenizer.add_tokens([library.AddedToken(**{k: token[k] for k in FLAGS if k in token})])
    named = [settings.get(role) for role in ROLES]
    named += [
        token for key in LISTS if isinstance(settings.get(key), list) for token in settings[key]
    ]
    known = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    tokenizer.add_special_tokens([token for token in named if token and token not in known])
    return tokenizer, settings


def _as_text(token: Any) -> Any:
    if isinstance(token, list):
        return [*map(_as_text, token)]
    return token.get("content", token) if isinstance(token, dict) else token


def tokenizer_config(tokenizer: Any, roles: Config, kept: Config) -> dict[str, Any]:
    """Settings with which transformers runs tokenizer.json as it is. `roles` holds ids.

    It would add a token that is named here, unless that is a special one already.
    """
    special = tokenizer.get_added_tokens_decoder()
    named = {f"{role}_token": special[i].content for role, i in roles.items() if i in special}
    settings = {"clean_up_tokenization_spaces": False, **named, **kept}
    settings.pop("auto_map", None)  # which names code
    split = tokenizer.encode_special_tokens
    return settings | {"tokenizer_class": AS_IT_IS[0], "split_special_tokens": split}
