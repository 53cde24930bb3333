"""One library's side of the GPT-2 cases, in a fresh process. benchmarks/language.py runs it.

It prints a line when the first token is known, and then its figures for 100 tokens as JSON.
"""

import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

PROMPT = (  # 50 tokens
    "The library of the old observatory stood at the top of a hill, and every evening the students "
    "climbed the long stairs with their lamps and their notebooks. One night in the middle of "
    "winter, the youngest of them opened a small drawer and found a"
)
TOKENS = 100


def with_minirc(folder: str) -> Callable[[int], str]:
    from minirc.lm import LanguageModel

    lm = LanguageModel.load(folder)
    return lambda tokens: lm.generate(PROMPT, tokens, temperature=0)


def with_transformers(folder: str) -> Callable[[int], str]:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer: Any = AutoTokenizer.from_pretrained(folder)
    model: Any = AutoModelForCausalLM.from_pretrained(folder)

    def generate(tokens: int) -> str:
        given = tokenizer(PROMPT, return_tensors="pt")
        with torch.inference_mode():
            ids = model.generate(**given, max_new_tokens=tokens, do_sample=False, use_cache=True)
        return tokenizer.decode(ids[0, given.input_ids.shape[1] :])

    return generate


if __name__ == "__main__":
    generate = {"minirc": with_minirc, "transformers": with_transformers}[sys.argv[1]](sys.argv[2])
    print(repr(generate(1)), flush=True)
    start = time.perf_counter()
    text = generate(TOKENS)
    seconds = time.perf_counter() - start
    status = Path("/proc/self/status")
    peak = status.exists() and re.search(r"VmHWM:\s*(\d+)", status.read_text(encoding="utf-8"))
    megabytes = int(peak[1]) * 1024 / 1e6 if peak else float("nan")
    print(json.dumps({"text": text, "seconds": seconds, "megabytes": megabytes}))
