"""LayerNorm and RMSNorm on a GPU. One warp is one row of D features.

RMSNorm is LayerNorm without the centring and the bias, so the two share their kernels.
"""

from minirc.autograd import Array, Backward
from minirc.autograd.support.matrices import sum_rows
from minirc.fused.gpu.checking import kernel_for
from minirc.fused.gpu.launching import Kernel, new
from minirc.fused.norms import layer_norm, rms_norm

FORWARD = Kernel("""
__global__ void normalise(const real* x, const real* weight, const real* bias, real* y,
                          real* normal, real* inverse, real eps, bool centred, int D) {
  const number row = blockIdx.x;
  x += row * D, y += row * D, normal += row * D;

  real sum = 0, squares = 0;
  EACH(j, D) sum += x[j];
  const real mean = centred ? warp_sum(sum) / D : 0;
  EACH(j, D) squares += (x[j] - mean) * (x[j] - mean);
  const real scale = 1 / sqrt(warp_sum(squares) / D + eps);  // 1 / sigma
  EACH(j, D) {
    normal[j] = (x[j] - mean) * scale;
    y[j] = normal[j] * weight[j] + (centred ? bias[j] : 0);
  }
  if (threadIdx.x == 0) inverse[row] = scale;
}
""")

BACKWARD = Kernel("""
__global__ void normalise_backward(const real* dy, const real* weight, const real* normal,
                                   const real* inverse, real* dx, real* dw, bool centred, int D) {
  const number row = blockIdx.x;
  dy += row * D, normal += row * D, dx += row * D, dw += row * D;

  real sum = 0, along = 0;  // of dn = dy weight, and of dn n
  EACH(j, D) {
    dw[j] = dy[j] * normal[j];  // this row's part of the weight's gradient
    sum += dy[j] * weight[j];
    along += dw[j] * weight[j];
  }
  const real mean = centred ? warp_sum(sum) / D : 0;
  along = warp_sum(along) / D;
  EACH(j, D) dx[j] = (dy[j] * weight[j] - mean - normal[j] * along) * inverse[row];
}
""")


@kernel_for(layer_norm)
@kernel_for(rms_norm)
def normalise(x: Array, weight: Array, *bias: Array, eps: float) -> tuple[Array, Backward]:
    """y = n·γ + β with n = (x - μ)/σ. With dn = dy·γ, dx = (dn - mean(dn) - n·mean(dn·n))/σ."""
    D, centred = x.shape[-1], bool(bias)
    y, normal, inverse = new(x), new(x), new(x, x.size // D)
    FORWARD.for_rows(x, weight, bias[0] if centred else weight, y, normal, inverse, eps, centred)

    def backward(grad: Array) -> tuple[Array, ...]:
        grad_x, by_row = new(normal), new(normal, normal.size // D, D)
        BACKWARD.for_rows(grad, weight, normal, inverse, grad_x, by_row, centred)
        grads = grad_x, sum_rows(by_row)
        return (*grads, sum_rows(grad.reshape(-1, D))) if centred else grads

    return y, backward
