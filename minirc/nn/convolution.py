"""A convolution along a sequence. B: batch, T: steps, K: the kernel's width, G: groups."""

from minirc.autograd import Tensor
from minirc.autograd.further.arranging import pad
from minirc.autograd.further.contracting import einsum
from minirc.nn.checks import arguments
from minirc.nn.checks.takes import takes
from minirc.nn.module import Module, uniform


class Conv1d(Module):
    """A 1-D convolution: yₜ = Σₖ xₜ₊ₖ·Wₖ + b, from (B, T, in_channels) to (B, T', out_channels).

    Channels come last, as in every layer here; `torch.nn.Conv1d` has them second. With `groups`,
    each group of outputs depends only on its own group of inputs. `padding` is the number of zeros
    at each end, or "same" to keep the length, or "causal" to keep it with no step seeing a later
    one.
    """

    pytorch_transposes = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int,
        stride: int = 1,
        padding: int | str = 0,
        dilation: int = 1,
        groups: int = 1,
        bias: bool = True,
    ) -> None:
        if min(in_channels, out_channels, kernel_size, stride, dilation, groups) < 1:
            raise ValueError("Conv1d: every size must be 1 or more")
        if in_channels % groups or out_channels % groups:
            raise ValueError(f"Conv1d: {groups} groups cannot share the channels evenly")
        self.in_channels, self.groups = in_channels, groups
        self.stride, self.dilation = stride, dilation
        self.reach = reach = dilation * (kernel_size - 1) + 1  # the steps that one window spans
        named = {"valid": (0, 0), "same": ((reach - 1) // 2, reach // 2), "causal": (reach - 1, 0)}
        if padding not in named and (isinstance(padding, str) or padding < 0):
            raise ValueError(
                f"Conv1d: padding is 0 or more, or one of {list(named)}, not {padding!r}"
            )
        self.padding = named[padding] if isinstance(padding, str) else (padding, padding)
        bound = (kernel_size * in_channels / groups) ** -0.5
        self.weight = uniform(kernel_size, in_channels // groups, out_channels, bound=bound)
        self.bias = uniform(out_channels, bound=bound) if bias else None

    @takes(x=arguments.long_enough)
    def forward(self, x: Tensor) -> Tensor:
        x = pad(x, [(0, 0), self.padding, (0, 0)])
        x = x.reshape(*x.shape[:2], self.groups, self.in_channels // self.groups)  # (B, T, G, in/G)
        starts, terms = x.shape[1] - self.reach + 1, []
        for k, weight in enumerate(self.weight):  # each place in the window has its own matrix
            shifted = x[:, k * self.dilation :][:, : starts : self.stride]  # (B, T', G, in/G)
            terms.append(
                einsum("btgi,igo->btgo", shifted, weight.reshape(len(weight), self.groups, -1))
            )
        y = sum(terms[1:], terms[0]).flatten(2)  # (B, T', out)
        return y if self.bias is None else y + self.bias
