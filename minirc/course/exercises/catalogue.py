"""minirc's own exercises from easy to hard. Each is a file in built_in/, read on first use."""

from functools import cache
from pathlib import Path

from minirc.course.exercises import exercise_file
from minirc.course.exercises.cases import Exercise

CONTENTS = {
    "easy": """derive_sigmoid derive_matmul derive_embedding write_heads debug_self_attention
        debug_cross_attention debug_rms_norm debug_ported_linear write_lora write_bpe_merge
        write_flops""",
    "medium": """derive_max_pool derive_softmax derive_cross_entropy derive_second_derivative
        write_masked_attention write_causal_attention write_rotary write_kv_cache debug_scores
        debug_bigru debug_backward write_top_p write_perplexity write_alibi write_linear_attention
        write_delta_rule""",
    "hard": """derive_layer_norm derive_attention write_bidaf write_coattention
        write_online_softmax write_pointer derive_gru_step""",
}
LEVELS = {name: level for level, names in CONTENTS.items() for name in names.split()}
NAMES = tuple(LEVELS)

# Work with no record of what was set may date from when there were fewer.
NEWEST = ("write_flops", "write_alibi", "write_linear_attention", "write_delta_rule")
LATER = """derive_second_derivative write_rotary write_kv_cache write_coattention write_lora
    write_online_softmax debug_ported_linear write_bpe_merge write_top_p write_perplexity"""
FIRST_TWENTY = [name for name in NAMES if name not in (*LATER.split(), *NEWEST)]


@cache
def built_in(name: str) -> Exercise:
    return exercise_file.read(Path(__file__).with_name("built_in") / f"{name}.py", LEVELS[name])
