"""Softmax and its logarithm on a GPU, over the last axis. One warp is one row of N entries."""

import math
from functools import partial
from typing import Any

from minirc.autograd import Array, Backward, probabilities
from minirc.autograd.support.indexing import as_mask
from minirc.fused.gpu.checking import kernel_for
from minirc.fused.gpu.launching import Kernel, new

# x is (B, H, Q, N). The mask broadcasts to that, and `by_b` is its stride along B, or 0.
FORWARD = Kernel("""
__global__ void softmax(const real* x, real* y, const bool* mask, number by_b, number by_h,
                        number by_q, number by_n, number H, number Q, bool as_log, int N) {
  const number row = blockIdx.x;
  x += row * N, y += row * N;
  mask += row / (H * Q) * by_b + row / Q % H * by_h + row % Q * by_q;

  real largest = -INF, sum = 0;
  EACH(j, N) largest = fmax(largest, y[j] = mask[j * by_n] ? x[j] : -INF);
  largest = warp_max(largest);
  if (largest == -INF) largest = 0;  // all are masked
  EACH(j, N) sum += exp(y[j] -= largest);
  sum = warp_sum(sum);
  if (sum == 0) sum = 1;  // then 0/1 stands in for 0/0
  EACH(j, N) y[j] = as_log ? y[j] - log(sum) : exp(y[j]) / sum;
}
""")

BACKWARD = Kernel("""
__global__ void softmax_backward(const real* dy, const real* y, real* dx, bool as_log, int N) {
  const number row = blockIdx.x;
  dy += row * N, y += row * N, dx += row * N;

  real sum = 0;
  if (as_log) {  // dx = dy - exp(y) sum(dy), where a masked y is a constant
    EACH(j, N) sum += dx[j] = y[j] == -INF ? 0 : dy[j];
    sum = warp_sum(sum);
    EACH(j, N) dx[j] -= exp(y[j]) * sum;
  } else {  // dx = y (dy - sum(dy y))
    EACH(j, N) sum += dy[j] * y[j];
    sum = warp_sum(sum);
    EACH(j, N) dx[j] = y[j] * (dy[j] - sum);
  }
}
""")


def softmax(x: Array, *, axis: int, mask: Any, as_log: bool) -> tuple[Array, Backward]:
    """yᵢ = exp(xᵢ - m) / Σⱼ exp(xⱼ - m) with m = max x, over the entries that the mask keeps."""
    mask = as_mask(True if mask is None else probabilities.checked_mask(mask, x), x)
    (_, H, Q, _), sizes = (((1,) * 4 + array.shape)[-4:] for array in (x, mask))
    steps = [math.prod(sizes[i + 1 :]) if sizes[i] > 1 else 0 for i in range(4)]
    y = new(x)
    FORWARD.for_rows(x, y, mask, *steps, H, Q, as_log)

    def backward(grad: Array) -> Array:
        grad_x = new(y)
        BACKWARD.for_rows(grad, y, grad_x, as_log)
        return grad_x

    return y, backward


def along_rows(x: Array, *, axis: int, mask: Any) -> bool:
    return axis in (-1, x.ndim - 1) and x.ndim <= 4


def few_rows(x: Array, *, axis: int, mask: Any) -> Array:
    """The logits of a whole batch may take a gigabyte."""
    return x[(slice(8),) * (x.ndim - 1)].copy() if mask is None else x


kernel_for(probabilities._softmax, along_rows, few_rows)(partial(softmax, as_log=False))
kernel_for(probabilities._log_softmax, along_rows, few_rows)(partial(softmax, as_log=True))
