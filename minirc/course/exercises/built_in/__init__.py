"""minirc's own exercises, written as a course's are: see ../exercise_file.py.

Each is worth 10 points. Every part has inputs of several sizes, so that no size can be written into
an answer. MISTAKES leaves out those that gradcheck, check_attention or a traceback can name, unless
they show in several parts: a known mistake costs only the first.
"""

# Hints that several of them give.
ZEROED = (
    "scores multiplied by the mask",
    "A score of 0 still gets weight, since exp(0) is 1. Pass the mask to the softmax.",
)
TOO_LATE = "mask after the softmax", "The rest then sum to less than 1. Pass it to the softmax."
UPSTREAM = "upstream gradient left out", "The chain rule multiplies by `grad`."
USE_THE_MASK = "It affects the result there. Use the mask."
