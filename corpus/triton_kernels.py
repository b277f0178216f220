"""Triton kernels of the corpus. corpus/build.py gives the types and constants that they are compiled for."""
# mypy: allow-untyped-decorators

import triton
import triton.language as tl


@triton.jit
def rms_norm(
    x_ptr: tl.tensor,
    weight_ptr: tl.tensor,
    y_ptr: tl.tensor,
    columns: tl.tensor,
    epsilon: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * columns
    column = tl.arange(0, BLOCK)
    inside = column < columns
    x = tl.load(x_ptr + row + column, mask=inside, other=0.0)
    wide = x.to(tl.float32)
    normed = wide * tl.rsqrt(tl.sum(wide * wide) / columns + epsilon)
    weight = tl.load(weight_ptr + column, mask=inside, other=0.0)
    tl.store(y_ptr + row + column, normed.to(x.dtype) * weight, mask=inside)


@triton.jit
def softmax(x_ptr: tl.tensor, y_ptr: tl.tensor, stride: tl.tensor, columns: tl.tensor, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * stride + column
    x = tl.load(x_ptr + at, mask=column < columns, other=-float("inf")).to(tl.float32)
    powers = tl.exp(x - tl.max(x))
    tl.store(y_ptr + at, powers / tl.sum(powers), mask=column < columns)


@triton.jit
def swiglu(gate_ptr: tl.tensor, up_ptr: tl.tensor, y_ptr: tl.tensor, count: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    gate = tl.load(gate_ptr + at, mask=at < count, other=0.0).to(tl.float32)
    up = tl.load(up_ptr + at, mask=at < count, other=0.0)
    tl.store(y_ptr + at, (gate * tl.sigmoid(gate)).to(up.dtype) * up, mask=at < count)


@triton.jit
def dropout(x_ptr: tl.tensor, count: tl.tensor, rate: tl.tensor, seed: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + at, mask=at < count)
    tl.store(x_ptr + at, tl.where(tl.rand(seed, at) > rate, x / (1 - rate), 0.0), mask=at < count)


@triton.jit
def quantize_fp8(x_ptr: tl.tensor, y_ptr: tl.tensor, scale_ptr: tl.tensor, BLOCK: tl.constexpr) -> None:
    """Scales each block so that its largest magnitude is that of e4m3."""
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + at).to(tl.float32)
    scale = tl.maximum(tl.max(tl.abs(x)), 1e-10) / 448.0
    tl.store(y_ptr + at, tl.clamp(x / scale, -448.0, 448.0).to(y_ptr.dtype.element_ty))
    tl.store(scale_ptr + tl.program_id(0), scale)


@triton.jit
def dequantize_int4(
    packed_ptr: tl.tensor, scale_ptr: tl.tensor, y_ptr: tl.tensor, count: tl.tensor, BLOCK: tl.constexpr
) -> None:
    """Each byte holds two weights, biased by 8. Each 32 bytes share a scale."""
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    packed = tl.load(packed_ptr + at, mask=at < count, other=0)
    scale = tl.load(scale_ptr + at // 32, mask=at < count, other=0.0)
    low = ((packed & 15).to(tl.float32) - 8) * scale
    high = ((packed >> 4).to(tl.float32) - 8) * scale
    out = tl.program_id(0) * 2 * BLOCK + tl.arange(0, 2 * BLOCK)
    tl.store(y_ptr + out, tl.interleave(low, high), mask=out < 2 * count)


@triton.jit
def int4_gemm(
    a_ptr: tl.tensor,
    packed_ptr: tl.tensor,
    scale_ptr: tl.tensor,
    c_ptr: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    """Each word of B holds eight weights of one column, biased by 8. Each BLOCK rows share a scale."""
    row = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None]
    column = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros((16, BLOCK), tl.float32)
    for group in range(k // BLOCK):
        depth = group * BLOCK + tl.arange(0, BLOCK)
        a = tl.load(a_ptr + row * k + depth[None, :], mask=row < m, other=0.0)
        words = tl.load(packed_ptr + depth[:, None] // 8 * n + column)
        weights = ((words >> (depth[:, None] % 8 * 4)) & 15) - 8
        total = tl.dot(a, weights.to(a.dtype) * tl.load(scale_ptr + group * n + column), total)
    tl.store(c_ptr + row * n + column, total, mask=row < m)


@triton.jit
def attention(
    q_ptr: tl.tensor,
    k_ptr: tl.tensor,
    v_ptr: tl.tensor,
    y_ptr: tl.tensor,
    length: tl.tensor,
    scale: tl.tensor,
    BLOCK: tl.constexpr,
    HEAD: tl.constexpr,
) -> None:
    """Causal attention with a running softmax. `scale` includes log2(e)."""
    features = tl.program_id(1).to(tl.int64) * length * HEAD + tl.arange(0, HEAD)[None, :]
    query = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    q = tl.load(q_ptr + features + query * HEAD, mask=query < length, other=0.0)
    largest = tl.full((BLOCK,), -float("inf"), tl.float32)
    total = tl.zeros((BLOCK,), tl.float32)
    y = tl.zeros((BLOCK, HEAD), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * BLOCK, BLOCK):
        key = start + tl.arange(0, BLOCK)
        k = tl.load(k_ptr + features + key[:, None] * HEAD, mask=key[:, None] < length, other=0.0)
        v = tl.load(v_ptr + features + key[:, None] * HEAD, mask=key[:, None] < length, other=0.0)
        scores = tl.where(key[None, :] <= query, tl.dot(q, tl.trans(k)) * scale, -float("inf"))
        grown = tl.maximum(largest, tl.max(scores, axis=1))
        weights = tl.exp2(scores - grown[:, None])
        decay = tl.exp2(largest - grown)
        total = total * decay + tl.sum(weights, axis=1)
        y = tl.dot(weights.to(v.dtype), v, y * decay[:, None])
        largest = grown
    tl.store(y_ptr + features + query * HEAD, y / total[:, None], mask=query < length)
