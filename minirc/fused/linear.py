"""The twin of nn/linear.py. R: rows."""

from minirc import nn
from minirc.autograd import Array, Backward, Tensor, array_module, primitive
from minirc.fused.twins import twin


@twin(nn.Linear)
def forward(layer: nn.Linear, x: Tensor) -> Tensor:
    return affine(x, layer.weight) if layer.bias is None else affine(x, layer.weight, layer.bias)


@primitive
def affine(x: Array, weight: Array, bias: Array | None = None) -> tuple[Array, Backward]:
    """y = xW + b as one large product, where `@` would make a small one for each batch item."""
    rows = x.reshape(-1, x.shape[-1])  # (R, in)
    y = rows @ weight  # (R, out)
    if bias is not None:
        y += bias

    def backward(grad: Array) -> tuple[Array, ...]:
        grad = grad.reshape(-1, grad.shape[-1])
        grads = (grad @ weight.T).reshape(x.shape), rows.T @ grad
        return grads if bias is None else (*grads, sum_rows(grad))

    return y.reshape(*x.shape[:-1], weight.shape[1]), backward


def sum_rows(matrix: Array) -> Array:
    """matrix.sum(axis=-2) as a product with ones, which BLAS does several times as fast."""
    return array_module(matrix).ones(matrix.shape[-2], dtype=matrix.dtype) @ matrix
