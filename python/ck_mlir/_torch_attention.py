"""Attention as PyTorch ops with autograd, for `ck_mlir.torch` and `ck_mlir.flash_attn`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _checks, _devices, _operators
from ._cache import Memo
from ._errors import ArgumentError
from ._frameworks import framework_of
from ._module import Function
from ._torch_attention_programs import DYNAMIC, Kind, Switches, write
from ._types import type_name

# The optional tensors, in the order in which the ops take them, with the letters of their axes.
# H counts the queries' heads, and e the entries of a list.
EXTRAS = {
    "bias": "bHqk",
    "sink": "H",
    "mask": "bHqk",
    "slopes": "bH",
    "seed": "",
    "q_descale": "bh",
    "k_descale": "bh",
    "v_descale": "bh",
    "query_offsets": "e",
    "key_offsets": "e",
    "key_lengths": "e",
    "pages": "bp",
}
BROADCAST = ("bias", "mask", "slopes")

_functions: Memo[Function] = Memo()


class Options(NamedTuple):
    scale: float | None = None
    softcap: float = 0.0
    dropout: float = 0.0
    left: int = -1
    right: int = -1
    splits: int = 0
    causal: bool = False
    bottom_right: bool = False
    deterministic: bool = True


class _Call:
    """The tensors and the scalars of one launch."""

    def __init__(
        self, q: Tensor, k: Tensor, v: Tensor, extras: Sequence[Tensor | None], options: Options
    ) -> None:
        self.heads = k.shape[-3], q.shape[-3] // max(k.shape[-3], 1)
        self.inputs: dict[str, tuple[Any, Kind]] = {}
        given = {label: x for label, x in zip(EXTRAS, extras, strict=True) if x is not None}
        self.rows = "bHq"[-(q.ndim - 1) :]
        self.keys = "phk" if "pages" in given else "bhk"[-(k.ndim - 1) :]
        self.add(q=(q, self.rows + "d"), k=(k, self.keys + "d"), v=(v, self.keys + "v"))
        for label, x in given.items():
            term = EXTRAS[label]
            if label in BROADCAST:
                repeated = [axis for axis, extent in enumerate(x.shape) if extent == 1]
                x = x.squeeze(repeated)
                term = "".join(term[axis] for axis in range(len(term)) if axis not in repeated)
            self.add(**{label: (x, term)})

        scalars: dict[str, tuple[Any, str]] = {}
        if options.scale is not None:
            scalars["scale"] = options.scale, "f32"
        if options.softcap:
            scalars["softcap"] = options.softcap, "f32"
        if options.left >= 0 or (options.right >= 0 and not options.causal):
            scalars |= {"left": (options.left, "index"), "right": (options.right, "index")}
        if rate := options.dropout:
            scalars["threshold"] = round(rate * 2**30), "i32"
            scalars["growth"] = 1 / (1 - rate) if rate < 1 else 0.0, "f32"
        self.inputs |= {label: (x, Kind(dtype)) for label, (x, dtype) in scalars.items()}

    def describe(self, x: Tensor, term: str) -> tuple[Tensor, Kind]:
        if "H" in term:
            x, term = x.unflatten(term.index("H"), self.heads), term.replace("H", "hg")
        shape = tuple(None if own in DYNAMIC else n for own, n in zip(term, x.shape, strict=True))
        return x.detach(), Kind(type_name(x.dtype), term, shape, x.stride()[-1:] == (1,))

    def add(self, **tensors: tuple[Tensor, str]) -> None:
        self.inputs |= {label: self.describe(*given) for label, given in tensors.items()}

    def run(self, switches: Switches, **results: tuple[Tensor, str]) -> None:
        made = {label: self.describe(*given) for label, given in results.items()}
        arguments = tuple(x for x, _ in self.inputs.values())
        kinds = [{label: kind for label, (_, kind) in own.items()} for own in (self.inputs, made)]
        framework = framework_of(arguments)
        target = _devices.default_target(framework.gpu, framework.is_cuda)
        key = (*kinds[0].items(), *kinds[1].items(), switches, target)
        if (function := _functions.get(key)) is None:
            program = write(kinds[0], kinds[1], switches)
            tensors = {label: self.inputs[label][0] for label in "qkv"}
            function = _functions[key] = _operators.compile_call(program, target, tensors)
        _operators.latest.function = function
        function._launch(framework, arguments, tuple(x for x, _ in made.values()))


def _allocate_like(x: Tensor, shape: Sequence[int], operands: Sequence[Tensor]) -> Tensor:
    """Its heads lie inside its positions if those of `x` do."""
    dtype = next((own.dtype for own in operands if own.element_size() > 1), torch.bfloat16)
    if x.stride(-3) >= x.stride(-2):
        return x.new_empty(shape, dtype=dtype)
    return x.new_empty((*shape[:-3], shape[-2], shape[-3], shape[-1]), dtype=dtype).transpose(
        -2, -3
    )


def _allocate_results(q: Tensor, k: Tensor, v: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    o = _allocate_like(q, (*q.shape[:-1], v.shape[-1]), (q, k, v))
    return o, q.new_empty(q.shape[:-1], dtype=torch.float32)


def _allocate_gradients(
    saved: Sequence[Tensor], for_bias: bool, extras: Sequence[Tensor | None], *_: Any
) -> list[Tensor]:
    q, k, v = operands = saved[:3]
    given = dict(zip(EXTRAS, extras, strict=True))
    first = k.shape[0] if given["pages"] is None else given["pages"].numel()
    gradients = [_allocate_like(q, q.shape, operands)]
    gradients += [_allocate_like(x, (first, *x.shape[1:]), operands) for x in (k, v)]
    if for_bias and (bias := given["bias"]) is not None:
        gradients.append(bias.new_empty((*q.shape[:-1], k.shape[-2])))
    return gradients


def _attend(
    q: Tensor, k: Tensor, v: Tensor, extras: Sequence[Tensor | None], *fields: Any
) -> tuple[Tensor, Tensor]:
    options = Options(*fields)
    call, (o, lse) = _Call(q, k, v, extras, options), _allocate_results(q, k, v)
    switches = Switches(options.causal, options.bottom_right, options.splits)
    call.run(switches, o=(o, call.rows + "v"), lse=(lse, call.rows))
    return o, lse


def _differentiate(
    saved: Sequence[Tensor], for_bias: bool, extras: Sequence[Tensor | None], *fields: Any
) -> list[Tensor]:
    options, (q, k, v, o, lse, do) = Options(*fields), saved
    call, gradients = _Call(q, k, v, extras, options), _allocate_gradients(saved, for_bias, extras)
    call.add(o=(o, call.rows + "v"), lse=(lse, call.rows), do=(do, call.rows + "v"))
    if for_bias and (bias := extras[0]) is not None:
        call.add(bias=(bias.expand_as(gradients[3]), "bHqk"))
    terms = call.rows + "d", call.keys + "d", call.keys + "v", "bHqk"
    switches = Switches(options.causal, options.bottom_right, atomics=not options.deterministic)
    labels = "dq", "dk", "dv", "dbias"
    call.run(switches, **dict(zip(labels, zip(gradients, terms, strict=False), strict=False)))
    return gradients


_OPTIONS = (
    "Tensor?[] extras, float? scale, float softcap, float dropout, int left, int right, "
    "int splits, bool causal, bool bottom_right, bool deterministic"
)
_forward = torch.library.custom_op(
    "ck_mlir::attention",
    _attend,
    mutates_args=(),
    schema=f"(Tensor q, Tensor k, Tensor v, {_OPTIONS}) -> (Tensor, Tensor)",
)
_forward.register_fake(_allocate_results)
_backward = torch.library.custom_op(
    "ck_mlir::attention_bwd",
    _differentiate,
    mutates_args=(),
    schema=f"(Tensor[] saved, bool for_bias, {_OPTIONS}) -> Tensor[]",
)
_backward.register_fake(_allocate_gradients)


def _dense(x: Tensor) -> Tensor:
    return x if x.stride(-1) == 1 else x.contiguous()


def _add_pages(gradient: Tensor, table: Tensor, cache: Tensor) -> Tensor:
    """Entries that name no page of the cache go to a spare one."""
    pages = table.flatten().long()
    pages = pages.where((pages >= 0) & (pages < len(cache)), len(cache))
    sums = gradient.new_zeros((len(cache) + 1, *cache.shape[1:]), dtype=torch.float32)
    return sums.index_put_((pages,), gradient.float(), accumulate=True)[:-1].to(gradient.dtype)


class _Attention(torch.autograd.Function):  # type: ignore[misc]
    """Unlike torch.library's own autograd, this refuses the tangents that it would drop."""

    generate_vmap_rule = True

    @staticmethod
    def forward(fields: tuple[Any, ...], *tensors: Any) -> Any:
        return _forward(*tensors[:3], list(tensors[3:]), *fields)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], results: tuple[Tensor, Tensor]) -> None:
        ctx.fields = inputs[0]
        ctx.save_for_backward(*results, *inputs[1:])
        ctx.mark_non_differentiable(results[1])

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, do: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        o, lse, q, k, v, *extras = ctx.saved_tensors
        given = dict(zip(EXTRAS, extras, strict=True))
        for_bias, for_sink, *others = ctx.needs_input_grad[4:]
        if any(others):
            raise ArgumentError(
                f"attention has no gradient for {[*EXTRAS][2 + others.index(True)]}"
            )
        dq, dk, dv, *full = _backward([q, k, v, o, lse, _dense(do)], for_bias, extras, *ctx.fields)
        if (table := given["pages"]) is not None:
            dk, dv = _add_pages(dk, table, k), _add_pages(dv, table, v)
        dbias = full[0].sum_to_size(given["bias"].shape) if for_bias else None
        dsink = None
        if for_sink:
            shares = (given["sink"][:, None] - lse).exp().where(lse.isfinite(), 0)
            terms = shares * (o.float() * do.float()).sum(-1)
            dsink = -terms.transpose(0, -2).flatten(1).sum(1).to(given["sink"].dtype)
        return None, dq, dk, dv, dbias, dsink, *[None] * len(others)


def check_tensors(rank: int | None, **tensors: Any) -> None:
    for name, x in tensors.items():
        if not isinstance(x, Tensor):
            raise ArgumentError(f"{name} must be a torch tensor, not a {type(x).__name__}")
        if x.ndim < 2 if rank is None else x.ndim != rank:
            raise ArgumentError(
                f"{name} must have {rank or 'at least 2'} axes, but has the shape {tuple(x.shape)}"
            )


def _check_extras(extras: dict[str, Tensor | None], heads: int, shared: int) -> None:
    for label, x in extras.items():
        if x is None:
            continue
        term = EXTRAS[label]
        check_tensors(len(term), **{label: x})
        for letter, wanted in (("H", heads), ("h", shared)):
            own = x.shape[term.index(letter)] if letter in term else wanted
            if own != wanted and (own != 1 or label not in BROADCAST):
                raise ArgumentError(f"{label} must be for {wanted} heads, but is for {own}")


def attend(
    q: Tensor, k: Tensor, v: Tensor, options: Options, **extras: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The result and the log-sum-exp. The last axes are heads, positions and elements."""
    if k.shape[:-1] != v.shape[:-1] or q.shape[-1] != k.shape[-1]:
        shapes = f"{tuple(q.shape)}, {tuple(k.shape)} and {tuple(v.shape)}"
        raise ArgumentError(f"with heads before positions, the shapes {shapes} do not fit")
    if q.shape[-3] % k.shape[-3] if k.shape[-3] else q.shape[-3]:
        raise ArgumentError(f"{q.shape[-3]} heads of queries cannot share {k.shape[-3]} of keys")
    if not _checks.is_real(options.dropout) or not 0 <= options.dropout <= 1:
        raise ArgumentError(f"dropout_p must be between 0 and 1, but is {options.dropout!r}")
    if options.scale is not None and not _checks.is_real(options.scale):
        raise ArgumentError(f"the scale must be a number, but is {options.scale!r}")
    _check_extras(extras, heads=q.shape[-3], shared=k.shape[-3])
    if options.dropout:
        extras["seed"] = torch.randint(-(2**63), 2**63 - 1, (), device=q.device)
    tensors = *map(_dense, (q, k, v)), *map(extras.get, EXTRAS)
    # Where no gradient is wanted, Dynamo would call `forward` with a context that it does not take.
    has_gradient = torch.is_grad_enabled() and any(
        x is not None and x.requires_grad for x in tensors
    )
    is_plain = torch.compiler.is_compiling() and not has_gradient
    o, lse = (_Attention.forward if is_plain else _Attention.apply)(tuple(options), *tensors)
    return o, lse
