"""Additive scores on a GPU. A thread sums over A by itself, so no (B, N, M, A) array is made.

B: batch, N: queries, M: keys, A: hidden features.
"""

from minirc.autograd import Array, Backward
from minirc.autograd.support.matrices import sum_rows
from minirc.fused.additive import additive_scores
from minirc.fused.gpu.checking import kernel_for
from minirc.fused.gpu.launching import Kernel, new

# One thread is one pair. The keys are (B, A, M), so that neighbouring threads read side by side.
FORWARD = Kernel("""
__global__ void scores(const real* queries, const real* keys, const real* v, real* e,
                       number N, number M, number A, number count) {
  ENTRY(pair, count);
  const real *q = queries + pair / M * A, *k = keys + pair / (N * M) * A * M + pair % M;
  real sum = 0;
  for (number a = 0; a < A; a++) sum += v[a] * tanh(q[a] + k[a * M]);
  e[pair] = sum;
}
""")

# One thread is one feature of one query. Queries and keys play the same part, so for the keys'
# gradient they change places: `by_i` and `by_j` are the strides of de along the two.
BACKWARD = Kernel("""
__global__ void scores_backward(const real* de, const real* queries, const real* keys,
                                const real* v, real* dq, real* dv, number by_i, number by_j,
                                number N, number M, number A, number count) {
  ENTRY(entry, count);
  const number b = entry / (N * A), i = entry / A % N, a = entry % A;
  real for_q = 0, for_v = 0;
  for (number j = 0; j < M; j++) {
    const real t = tanh(queries[entry] + keys[(b * M + j) * A + a]);
    const real grad = de[b * N * M + i * by_i + j * by_j];
    for_q += grad * (1 - t * t);
    for_v += grad * t;
  }
  dq[entry] = v[a] * for_q, dv[entry] = for_v;
}
""")


@kernel_for(additive_scores)
def scores(queries: Array, keys: Array, v: Array) -> tuple[Array, Backward]:
    """eᵢⱼ = Σₐ vₐ·t with t = tanh(qᵢₐ + kⱼₐ). So dqᵢₐ = vₐ Σⱼ deᵢⱼ(1 - t²), dvₐ = Σᵢⱼ deᵢⱼ·t."""
    (B, N, A), M = queries.shape, keys.shape[1]
    e = new(queries, B, N, M)
    FORWARD.for_entries(e.size, queries, keys.swapaxes(1, 2), v, e, N, M, A)

    def backward(grad: Array) -> tuple[Array, Array, Array]:
        grad_q, grad_k = new(queries), new(keys)
        by_query, by_key = new(queries, B * N, A), new(keys)  # each sums to the gradient of v
        BACKWARD.for_entries(queries.size, grad, queries, keys, v, grad_q, by_query, M, 1, N, M, A)
        BACKWARD.for_entries(keys.size, grad, keys, queries, v, grad_k, by_key, 1, M, M, N, A)
        return grad_q, grad_k, sum_rows(by_query)

    return e, backward
