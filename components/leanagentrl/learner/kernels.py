"""torch's fused attention kernels, called directly: `scaled_dot_product_attention` hides the log-sum-exp.

Tensors are [tokens, heads, width], and a log-sum-exp is [tokens, heads]. A causal block is square.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.backends.cuda import SDPAParams, can_use_cudnn_attention

Backward = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor], Sequence[Tensor]]
"""From the output's gradient, query, key, value, output and log-sum-exp, to three gradients."""
_Result = tuple[Tensor, Tensor, Backward]

# cuDNN is the fastest on Hopper, but it plans anew for each length. So it gets long blocks, in few sizes.
CUDNN_MIN_TOKENS = 2048
_SIZES_PER_DOUBLING = 16

_aten = torch.ops.aten


def attend(query: Tensor, key: Tensor, value: Tensor, causal: bool, scale: float) -> _Result:
    """The output, its log-sum-exp, and the backward pass that goes with them."""
    length, kernel = len(query), _flash if query.is_cuda else _cpu
    size = length
    if has_cudnn(query.device) and causal and length >= CUDNN_MIN_TOKENS:
        queries, keys = _batched(query, length), _batched(key, length)
        if can_use_cudnn_attention(SDPAParams(queries, keys, keys, None, 0.0, True, True)):
            kernel, size = _cudnn, rounded_up(length)
    return run_kernel(kernel, size, query, key, value, causal, scale)


def has_cudnn(device: torch.device) -> bool:
    return device.type == "cuda" and torch.backends.cuda.cudnn_sdp_enabled()


def rounded_up(length: int) -> int:
    unit = max(1, 2 ** (length.bit_length() - 1) // _SIZES_PER_DOUBLING)
    return length + -length % unit


def run_kernel(
    kernel: Callable[..., _Result], size: int, query: Tensor, key: Tensor, value: Tensor, *settings: float
) -> _Result:
    """With zeros after the queries up to `size`, and as many after the keys. A causal block ignores them."""
    extra = size - len(query)

    def given(*tensors: Tensor) -> list[Tensor]:
        return [_batched(each, len(each) + extra) for each in tensors]

    def taken(tensor: Tensor) -> Tensor:
        return tensor[0, :, : tensor.shape[2] - extra].transpose(0, 1)

    output, log_sum, its_backward = kernel(*given(query, key, value), *settings)
    log_sum_shape = log_sum.shape  # Some kernels add a dimension.

    def backward(*tensors: Tensor) -> list[Tensor]:
        arguments = given(*tensors)
        arguments[-1] = arguments[-1].contiguous().view(log_sum_shape)
        return [taken(each) for each in its_backward(*arguments)]

    return taken(output), taken(log_sum.flatten(2)), backward


def _batched(tensor: Tensor, size: int) -> Tensor:
    if size > len(tensor):
        tensor = torch.cat([tensor, tensor.new_zeros(size - len(tensor), *tensor.shape[1:])])
    return tensor[None].transpose(1, 2)


def _cpu(query: Tensor, key: Tensor, value: Tensor, causal: bool, scale: float) -> _Result:
    forward = _aten._scaled_dot_product_flash_attention_for_cpu
    backward = _aten._scaled_dot_product_flash_attention_for_cpu_backward
    output, log_sum = forward(query, key, value, 0.0, causal, scale=scale)

    def by_query_heads(gradient: Tensor, query: Tensor, *rest: Tensor) -> Sequence[Tensor]:
        """The kernel gives each thread whole key heads, of which there may be too few to go round."""
        copies = query.shape[1] // rest[0].shape[1] if rest[0].shape[1] % torch.get_num_threads() else 1
        spread = (each.repeat_interleave(copies, 1) for each in rest[:2])
        of_query, *others = backward(gradient, query, *spread, *rest[2:], 0.0, causal, scale=scale)
        return of_query, *(each.unflatten(1, (-1, copies)).sum(2) for each in others)

    return output, log_sum, by_query_heads


def _flash(query: Tensor, key: Tensor, value: Tensor, causal: bool, scale: float) -> _Result:
    forward = _aten._scaled_dot_product_flash_attention
    backward = _aten._scaled_dot_product_flash_attention_backward
    output, log_sum, *sizes, seed, offset, _ = forward(query, key, value, 0.0, causal, scale=scale)
    return (
        output,
        log_sum,
        lambda *tensors: backward(*tensors, *sizes, 0.0, causal, seed, offset, scale=scale),
    )


def _cudnn(query: Tensor, key: Tensor, value: Tensor, causal: bool, scale: float) -> _Result:
    forward = _aten._scaled_dot_product_cudnn_attention
    backward = _aten._scaled_dot_product_cudnn_attention_backward
    output, log_sum, *sizes, seed, offset, _ = forward(
        query, key, value, None, True, 0.0, causal, scale=scale
    )
    rest = (seed, offset, None, *sizes, 0.0, causal)
    return output, log_sum, lambda *tensors: backward(*tensors, *rest, scale=scale)
