# %% [markdown]
# # 21. From minirc to PyTorch
#
# Most research code is written in PyTorch. It works as minirc does: tensors record a graph, and
# backpropagation fills in their `grad`. In this lesson you *port* a GPT, which means that you write
# it again in the other library. You check that both give the same outputs and the same gradients,
# and meet the differences that raise no error. It follows lesson 14.
#
# **This lesson needs PyTorch and transformers**, Hugging Face's library of PyTorch models. In the
# checkout, `pip install ".[peer,hub]"` installs them. After that, it downloads nothing.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import tempfile
import warnings

import numpy as np
import torch
import torch.nn.functional as F

import minirc
from minirc import Tensor, nn, optim
from minirc.course import exercises
from minirc.course.demo import toy_questions
from minirc.course.lessons import new_plot, show
from minirc.lm import LanguageModel

np.set_printoptions(precision=2, suppress=True)
torch.set_default_dtype(torch.float64)  # so that rounding errors are tiny, and real ones stand out
torch.manual_seed(0)
minirc.seed(0)

# %% [markdown]
# ## The problem
#
# Both libraries have a `Linear`, with a `weight` and a `bias`. We copy the numbers from ours to
# theirs. Throughout this lesson, "ours" is minirc's and "theirs" is PyTorch's.
#
# **Predict.** The shapes match. Will the two layers give the same output?
#
# <details><summary>Answer</summary>
#
# No, and nothing warns us. minirc keeps $W$ as (inputs, outputs), and computes $xW + b$. PyTorch
# keeps it as (outputs, inputs), and computes $xW^\top + b$. A square matrix fits both ways, and the
# matrices of an attention layer are square.
#
# </details>


# %%
def difference(ours, theirs):
    """The largest difference between a NumPy array and a PyTorch tensor."""
    return np.abs(ours - theirs.detach().numpy()).max()


rng = np.random.default_rng(0)
x = rng.normal(size=(2, 4))
ours, theirs = nn.Linear(4, 4).astype(np.float64), torch.nn.Linear(4, 4)
errors = {}
for name, weight in {"as it is": ours.weight.data, "transposed": ours.weight.data.T}.items():
    theirs.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(ours.bias.data)})
    errors[name] = difference(ours(Tensor(x)).data, theirs(torch.tensor(x)))
    print(f"with the weight {name}, the outputs differ by {errors[name]:.0e}")

# %% tags=["claims"]
assert errors["as it is"] > 0.1
assert errors["transposed"] < 1e-12

# %% [markdown]
# So code that runs is not yet a port. We need a test: give both versions the same weights and the
# same input, and compare the numbers. In float64, a right port differs by about $10^{-15}$.
#
# ## Tensors
#
# minirc takes the names of its layers, optimizers and autograd from PyTorch, so `zero_grad`,
# `no_grad`, `detach` and `clone` need no translation. But it takes its array operations from NumPy,
# and for those PyTorch has names of its own. These are easy to learn:
#
# | minirc | PyTorch |
# | --- | --- |
# | `x.sum(axis=1, keepdims=True)` | `x.sum(dim=1, keepdim=True)` |
# | `concatenate([a, b], axis=1)` | `torch.cat([a, b], dim=1)` |
# | `x.transpose(0, 2, 1, 3)` orders all the axes | `x.permute(0, 2, 1, 3)` |
# | `x.swapaxes(1, 2)` | `x.transpose(1, 2)` |
# | `x.data`, a NumPy array | `x.detach().cpu().numpy()` |
# | Token ids and masks are NumPy arrays | They are tensors too: `torch.tensor(ids)` |
#
# It is harder when one name has two meanings.
#
# **Predict.** For `x = [1, 2, 3, 4, 5, 6]`, what are `x.var()`, `x.repeat(2)` and `split(x, 2)`?
#
# <details><summary>Answer</summary>
#
# Each depends on the library. minirc's variance divides by $n$, and PyTorch's by $n - 1$. minirc
# repeats each entry, and PyTorch the whole tensor. minirc splits into two parts, and PyTorch into
# parts of size two.
#
# </details>

# %%
for library, x in {minirc: Tensor(np.arange(1.0, 7.0)), torch: torch.arange(1.0, 7.0)}.items():
    print(library.__name__)
    print(f"  var     {x.var().item():.2f}")
    print("  repeat ", x.repeat(2).numpy())
    print("  split  ", *(part.numpy() for part in library.split(x, 2)))

# %% tags=["claims"]
assert np.isclose(Tensor(x.numpy()).var().item() * 6, x.var().item() * 5)
assert (Tensor(x.numpy()).repeat(2).tolist()[1], x.repeat(2).tolist()[1]) == (1, 2)
assert (len(minirc.split(Tensor(x.numpy()), 2)), len(torch.split(x, 2))) == (2, 3)

# %% [markdown]
# Each matters in a transformer. Layer norm needs the variance that divides by $n$, which in PyTorch
# is `x.var(correction=0)`. Grouped-query attention repeats each key-value head, with
# `repeat_interleave`. And cutting one projection into queries, keys and values is `x.chunk(3, -1)`.
#
# ## Attention
#
# PyTorch's `MultiheadAttention` computes what lesson 12 derived, but it is stored and called in
# another way.
#
# - It keeps $W_Q$, $W_K$ and $W_V$ as one matrix, `in_proj_weight`: each is transposed, and then
#   they are stacked.
# - It takes the inputs for the queries, the keys and the values as three arguments.
# - It expects (length, batch, features), unless you build it with `batch_first=True`.
# - It returns the output and the attention weights as ours does, but averages the weights over the
#   heads, unless you pass `average_attn_weights=False`.
#
# ![Our query, key and value matrices are each transposed, and then stacked into PyTorch's
# in_proj_weight. Our output matrix is transposed into
# out_proj.weight.](diagram:attention_weights_in_pytorch)
#
# A model's *state dict* holds its parameters by name. These functions make PyTorch's state dict
# from our layers. With `field="grad"` they arrange our gradients in the same way, for later.


# %%
def layer_state(prefix, layer, field="data"):
    """For a Linear or a LayerNorm. `.T` leaves a vector as it is."""
    return {prefix + name: getattr(p, field).T for name, p in layer.named_parameters()}


def attention_state(prefix, attention, field="data"):
    parts = [layer_state("", x, field) for x in (attention.query, attention.key, attention.value)]
    state = layer_state(prefix + "out_proj.", attention.output, field)
    for name in ("weight", "bias"):
        state[f"{prefix}in_proj_{name}"] = np.concatenate([part[name] for part in parts])
    return state


def load(module, state):
    module.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
    return module


ours = nn.MultiheadAttention(8, 2).astype(np.float64)
theirs = load(torch.nn.MultiheadAttention(8, 2, batch_first=True), attention_state("", ours))

# %% [markdown]
# **Predict.** A text has three real tokens and two of padding, so our mask is `[True, True, True,
# False, False]`. We give PyTorch the same mask. Which tokens does its first query attend to?
#
# <details><summary>Answer</summary>
#
# Only the padding. In minirc, True means "keep". In PyTorch's attention *layers*, True means
# "hide", so the mask has to be inverted with `~`. But in PyTorch's *function*
# `F.scaled_dot_product_attention`, True means "keep". Look it up for each function that you call.
#
# </details>

# %%
x, mask = rng.normal(size=(1, 5, 8)), np.array([[True, True, True, False, False]])
rows = {"minirc": ours(Tensor(x), mask=mask)[1].data[0, 0, 0]}  # of head 0, and query 0
x = torch.tensor(x)
for name, given in {"PyTorch, mask": mask, "PyTorch, ~mask": ~mask}.items():
    _, weights = theirs(x, x, x, key_padding_mask=torch.tensor(given), average_attn_weights=False)
    rows[name] = weights.detach().numpy()[0, 0, 0]
for name, row in rows.items():
    print(f"{name:15}", row)

# %% tags=["claims"]
assert not rows["PyTorch, mask"][:3].any()
assert np.allclose(rows["PyTorch, ~mask"], rows["minirc"])
assert torch.allclose(
    F.scaled_dot_product_attention(x, x, x, torch.tensor(mask)),
    F.scaled_dot_product_attention(x, x[:, :3], x[:, :3]),
)

# %% [markdown]
# ## One GPT in both
#
# Here is lesson 14's GPT in PyTorch. Three things are new. A module must call `super().__init__()`
# first. A list of layers must be a `ModuleList`: PyTorch does not look inside a plain list, and so
# would not train them. And GPT-2's form of GELU has to be asked for by name.
#
# Our text is made of the short passages of minirc's toy set, and its tokens are characters.

# %%
text = "\n".join(dict.fromkeys(question.context for question in toy_questions("train")))
ALPHABET = "".join(sorted(set(text)))
V, D, HEADS, CONTEXT = len(ALPHABET), 32, 4, 20
text_ids = np.array([ALPHABET.index(character) for character in text])
print(text[:85])


class TorchBlock(torch.nn.Module):
    def __init__(self, batch_first):
        super().__init__()
        self.attention = torch.nn.MultiheadAttention(D, HEADS, batch_first=batch_first)
        self.expand, self.contract = torch.nn.Linear(D, 4 * D), torch.nn.Linear(4 * D, D)
        self.norms = torch.nn.ModuleList([torch.nn.LayerNorm(D), torch.nn.LayerNorm(D)])

    def forward(self, x):
        future = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).triu(1)  # True hides
        h = self.norms[0](x)
        x = x + self.attention(h, h, h, attn_mask=future)[0]
        return x + self.contract(F.gelu(self.expand(self.norms[1](x)), approximate="tanh"))


class TorchGPT(torch.nn.Module):
    def __init__(self, batch_first=True):
        super().__init__()
        self.tokens, self.positions = torch.nn.Embedding(V, D), torch.nn.Embedding(CONTEXT, D)
        self.blocks = torch.nn.ModuleList([TorchBlock(batch_first), TorchBlock(batch_first)])
        self.norm = torch.nn.LayerNorm(D)

    def forward(self, ids):
        x = self.tokens(ids) + self.positions.weight[: ids.shape[1]]  # (B, N, D)
        for block in self.blocks:
            x = block(x)
        return self.norm(x) @ self.tokens.weight.T  # (B, N, V)


def gpt_state(model, field="data"):
    state = layer_state("norm.", model.norm, field)
    state["tokens.weight"] = getattr(model.tokens.weight, field)  # embeddings are not transposed
    state["positions.weight"] = getattr(model.positions.table.weight, field)
    for i, block in enumerate(model.blocks):
        state |= attention_state(f"blocks.{i}.attention.", block.attention, field)
        for name, layer in {
            "expand": block.feed_forward.expand,
            "contract": block.feed_forward.contract,
            "norms.0": block.norms[0],
            "norms.1": block.norms[1],
        }.items():
            state |= layer_state(f"blocks.{i}.{name}.", layer, field)
    return state


ours = nn.GPT(V, D, HEADS, num_layers=2, context=CONTEXT).astype(np.float64)
start = {name: array.copy() for name, array in gpt_state(ours).items()}
theirs = load(TorchGPT(), start)

# %% [markdown]
# The loss has one more trap. Our `cross_entropy` takes the classes on the last axis, and PyTorch's
# on the second. So we flatten the logits to (batch × length, classes), where those are the same.
#
# Now for the test. We compare the logits, and then the gradient of every parameter.


# %%
def our_loss(model, batch):
    return nn.cross_entropy(model(batch[:, :-1]), batch[:, 1:])


def their_loss(model, batch):
    batch = torch.tensor(batch)
    return F.cross_entropy(model(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten())


firsts = rng.integers(len(text) - CONTEXT, size=(90, 20, 1))
batches = text_ids[firsts + np.arange(CONTEXT + 1)]  # 90 batches, each of 20 pieces of the text
ids = batches[0, :, :-1]
logit_error = difference(ours(ids).data, theirs(torch.tensor(ids)))

our_loss(ours, batches[0]).backward()
their_loss(theirs, batches[0]).backward()
our_gradients = gpt_state(ours, "grad")
errors = [difference(our_gradients[name], p.grad) for name, p in theirs.named_parameters()]
print(f"the logits differ by {logit_error:.0e}")
print(f"the gradients of the {len(errors)} parameters differ by at most {max(errors):.0e}")

# %% tags=["claims"]
assert logit_error < 1e-12
assert max(errors) < 1e-12
assert sum(p.numel() for p in theirs.parameters()) == sum(p.size for p in ours.parameters())

# %% [markdown]
# The two libraries share no code, and agree to the last few digits. What you derived in this course
# is what PyTorch computes. Even the training loop is the same, so one function serves both.


# %%
def train(model, loss_of, optimizers):
    optimizer, losses = optimizers.Adam(model.parameters(), lr=0.01), []
    for batch in batches:
        loss = loss_of(model, batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return np.array(losses)


losses = {"minirc": train(ours, our_loss, optim), "PyTorch": train(theirs, their_loss, torch.optim)}
for name, own in losses.items():
    print(f"{name:8} first loss {own[0]:.6f}, last loss {own[-1]:.6f}")

# %% tags=["claims"]
assert np.allclose(losses["minirc"], losses["PyTorch"], rtol=0, atol=1e-6)

# %% [markdown]
# ## Break it: forget `batch_first`
#
# Without `batch_first=True`, PyTorch takes the first axis for the positions, and the second for the
# batch. Our batches have 20 texts of 20 tokens, so even the causal mask still fits.
#
# **Predict.** Do we get an error? If not, does the loss still fall?
#
# <details><summary>Answer</summary>
#
# There is no error, and the loss falls. Each token now attends to tokens of the *other* texts,
# which tell it nothing. But the residual connections still carry the token itself, and that is
# enough to learn which character tends to follow which. Without the right curve beside it, you
# might think that all is well.
#
# </details>

# %%
broken = load(TorchGPT(batch_first=False), start)
losses["PyTorch without batch_first"] = train(broken, their_loss, torch.optim)

axes = new_plot(xlabel="step", ylabel="training loss", ylim=(0, 4))
for (name, own), style in zip(losses.items(), ["-", "--", "-"], strict=True):
    axes.plot(own, style, label=name)
axes.legend()
show(axes, "21-losses")

# %% tags=["claims"]
wrong = losses["PyTorch without batch_first"]
assert losses["PyTorch"][-10:].mean() + 0.4 < wrong[-10:].mean() < wrong[0] - 1

# %% [markdown]
# The curves of minirc and of the right port lie on top of each other. Our test would have caught
# the wrong port before its first step. It also helps to test with sizes that all differ, such as 3
# texts of 5 tokens. Most mixed-up axes then raise an error.
#
# The curves depend on the learning rate. At 0.1, training is unstable, and magnifies rounding
# errors until even the right port's curve parts from ours. The wrong port then looks no worse than
# the right one. So test a port by one forward and backward pass, and not by its loss curve.
#
# ## More traps
#
# Our GPT did not meet these, but your next model may.
#
# | | minirc | PyTorch |
# | --- | --- | --- |
# | `x.max(1)` returns | The values | A pair: the values and their indices |
# | `GRU` returns | Every step's state | A pair: those, and the last state |
# | `GRU` takes | (batch, length, features) | The length first, unless `batch_first=True` |
# | `Conv1d` takes | (batch, length, channels) | (batch, channels, length) |
# | Default dropout in `TransformerEncoderLayer` | 0 | 0.1 |
# | Default width of its MLP | 4 times the features | 2,048 |
# | A float64 input to a float32 `Linear` | Works | An error. Convert it with `.float()` |

# %% tags=["claims"]
with torch.random.fork_rng():
    stock = torch.nn.TransformerEncoderLayer(8, 2)
    assert (stock.dropout.p, stock.linear1.out_features) == (0.1, 2048)
    assert [y.shape for y in torch.nn.GRU(3, 4)(torch.zeros(5, 2, 3))] == [(5, 2, 4), (1, 2, 4)]
    assert torch.nn.Conv1d(3, 4, 1)(torch.zeros(2, 3, 5)).shape == (2, 4, 5)
assert len(torch.zeros(3, 5).max(1)) == 2
for library, v in {minirc: Tensor(np.ones(2)), torch: torch.ones(2)}.items():
    part, old = v[:1], v.clone()
    with library.no_grad():
        v *= 0.5
    assert (part.item(), old[0].item()) == (0.5, 1)
    v += 1
    assert part.item() == 1.5

# %% [markdown]
# One trap is in both libraries. Inside `no_grad()`, `v *= 0.9` is an *in-place operation*: it
# changes `v` itself, and every slice that shares its memory. Work on `v.clone()` to keep the old
# values. The two differ inside a layer, and wherever a gradient is being recorded. There `h += x`
# makes a new Tensor in minirc. In PyTorch it still changes `h`, which the backward pass may need.
#
# ## Export
#
# If a model has a standard design, you need not port it yourself. transformers has a PyTorch class
# for each such design, and *export* writes our weights and our tokenizer in the form that it
# reads. From a terminal, for a run of `minirc lm train`, the command is:
#
#     minirc export --model runs/mine --out exported
#
# In Python it is `lm.export(folder)`. We export the GPT that we have just trained, and let both
# libraries continue a prompt by greedy decoding, which always takes the likeliest token.

# %%
with warnings.catch_warnings(action="ignore"):  # a notebook may warn that it has no progress bars
    import transformers
transformers.logging.disable_progress_bar()

lm = LanguageModel(ours.astype(np.float32), ALPHABET)
folder = tempfile.TemporaryDirectory()
lm.export(folder.name)
model = transformers.AutoModelForCausalLM.from_pretrained(folder.name)
tokenizer = transformers.AutoTokenizer.from_pretrained(folder.name)

prompt = "Home f"
inputs = tokenizer(prompt, return_tensors="pt")
logit_error = difference(ours([lm.encode(prompt)]).data, model(**inputs).logits)
written = tokenizer.decode(model.generate(**inputs, max_new_tokens=14, do_sample=False)[0])
print(f"It opens as a {type(model).__name__}, whose logits differ from ours by {logit_error:.0e}.")
print("transformers:", written)
print("minirc:      ", prompt + lm.generate(prompt, tokens=14, temperature=0))

# %% tags=["claims"]
assert type(model).__name__ == "GPT2LMHeadModel"
assert logit_error < 1e-4
assert written == prompt + lm.generate(prompt, tokens=14, temperature=0)

# %% [markdown]
# After so few steps the model writes nonsense, but it is the same nonsense in both. The logits
# differ by more than before, because an exported model is in float32. Our model opens in the same
# class as GPT-2 itself, so tools that are made for that class can use it. [The
# manual](../docs/fine-tuning.md#export-to-pytorch) lists the designs that can be exported.
#
# ## Exercises
#
# `debug_ported_linear`: this function runs a linear layer with weights from PyTorch. It is right
# for a transformer's MLP. In the attention layers it gives wrong numbers, and no error. Fix it, and
# run the cell to have it checked.


# %%
def ported_linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """What PyTorch's nn.Linear gives for x (..., in), its weight (out, in) and its bias (out,)."""
    if weight.shape[0] != x.shape[-1]:
        weight = weight.T
    return x @ weight + bias


exercises.check("debug_ported_linear")

# %% [markdown]
# ## To discuss
#
# 1. The logits of a port agree with the original's. How could its gradients still differ?
# 2. You build the same model in both libraries, with the seed 0 in each, and copy no weights. Why
#    do the two runs differ, and how would you now check the port?
# 3. You leave out `approximate="tanh"`. Would the loss curve show it? Would our test?
#
# ## Further reading
#
# - Adam Paszke and others (2019), *PyTorch: An Imperative Style, High-Performance Deep Learning
#   Library*.
# - Thomas Wolf and others (2020), *Transformers: State-of-the-Art Natural Language Processing*.
# - [Coming from PyTorch](../docs/api.md#coming-from-pytorch), in minirc's manual.
