"""The interception itself."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path
from traceback import walk_stack
from types import FrameType, FunctionType
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

_KINDS: dict[Any, str] = {
    **dict.fromkeys((F.softmax, torch.softmax, Tensor.softmax, torch.special.softmax), "softmax"),
    **dict.fromkeys((torch.div, torch.divide, torch.true_divide, F.normalize), "division"),
    **dict.fromkeys((Tensor.div, Tensor.divide, Tensor.true_divide, Tensor.__truediv__), "division"),
    **dict.fromkeys((Tensor.div_, Tensor.__itruediv__), "division in place"),
    **dict.fromkeys((torch.exp, Tensor.exp), "exp"),
    **dict.fromkeys((torch.sigmoid, Tensor.sigmoid, torch.special.expit), "sigmoid"),
    **dict.fromkeys((F.log_softmax, torch.log_softmax, Tensor.log_softmax), "log-softmax"),
    F.logsigmoid: "log-sigmoid",
    F.scaled_dot_product_attention: "fused attention",
    F.embedding: "lookup",
    torch.embedding: "lookup by table",
    Tensor.__getitem__: "indexing",
    F.linear: "linear",
}
ALL_KINDS = frozenset(_KINDS.values())
LOOKUPS = ("lookup", "lookup by table", "indexing")
OTHER = "call"  # any other function's kind is this word and its name; alone, it asks for all of them
_DROPOUTS = {F.dropout, F.dropout1d, F.dropout2d, F.dropout3d, F.alpha_dropout, torch.dropout}
_NOT_THE_CALLER = (str(Path(torch.__file__).parent / "_")[:-1], str(Path(__file__).parent / "_")[:-1])
# torch's own code, which goes on to its inner calls where it would hand the whole call back to a mode.
_MULTI_HEAD = FunctionType(
    F.multi_head_attention_forward.__code__,
    vars(F) | {"has_torch_function": lambda _: False},
    argdefs=F.multi_head_attention_forward.__defaults__,
)
_ENTRY = "HookedModule.invoke"


class Call(NamedTuple):
    """One torch call, identified by where the model makes it, so that input length does not renumber it."""

    kind: str
    file: str
    line: int
    instruction: int
    ordinal: int  # earlier calls from the same place

    @property
    def place(self) -> "Call":
        return self._replace(ordinal=0)


class Indices(NamedTuple):
    values: Tensor
    table: Tensor


# Takes a call's result and what it was computed from (scores, `Indices`, or else all its arguments).
# Returns the result to use.
Handler = Callable[[Tensor, Any], Tensor]


@dataclass(frozen=True)
class Narrowing:
    """After the call `after`, the next `linears` linear layers need only compute position `row`."""

    after: Call
    row: int
    linears: int


class HookMode(TorchFunctionMode):
    """One forward pass's interception. `handler_for` is asked about every call of the given kinds."""

    def __init__(
        self,
        kinds: Collection[str] = (),
        handler_for: Callable[[Call], Handler | None] = lambda call: None,
        *,
        no_dropout: bool = False,
        keep_gradients: bool = False,
        obeys_no_grad: bool = False,
        narrowing: Narrowing | None = None,
        fast_linear: Callable[..., Tensor] | None = None,
        by_callers: bool = False,
    ) -> None:
        super().__init__()
        self._by_callers = by_callers
        self.calls: Counter[tuple[str, str, int, int]] = Counter()
        self._kinds = {*kinds, narrowing.after.kind} if narrowing else kinds
        self._handler_for = handler_for
        self._no_dropout = no_dropout
        self._keep_gradients = keep_gradients
        self._lifts_no_grad = keep_gradients and not obeys_no_grad
        self._narrowing = narrowing
        self._narrow_next = 0
        self._fast_linear = fast_linear
        self._wants_others = any(kind.startswith(OTHER) for kind in kinds)
        self._deferred: dict[int, tuple[Tensor, Callable[[], Tensor]]] = {}

    def finish(self) -> None:
        """Shows the handlers what the model made and never used."""
        for _, replacement in self._deferred.values():
            replacement()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if self._deferred and torch.is_grad_enabled():
            args, kwargs = pytree.tree_map_only(Tensor, self._in_place_of, (args, kwargs))
        kind = _KINDS.get(func) or (self._other_kind(func) if self._wants_others else None)
        if kind is None:
            return self._other(func, args, kwargs)
        if kind == "linear" and self._narrowing and self._narrow_next:
            self._narrow_next -= 1
            # One position, which broadcasts against the residual stream.
            args = (args[0].select(1, self._narrowing.row).unsqueeze(1), *args[1:])
        if kind == "linear" and self._fast_linear:
            func = self._fast_linear
        if kind == "fused attention" and self._no_dropout:
            args, kwargs = (
                args[:4],
                {**dict(zip(_FUSED_REST, args[4:], strict=False)), **kwargs, "dropout_p": 0.0},
            )
        is_wanted = kind in self._kinds or kind.startswith(OTHER)
        if not is_wanted or (kind == "indexing" and not isinstance(args[1], Tensor)):
            return func(*args, **kwargs)

        call = self._identify(kind)
        if self._narrowing and call == self._narrowing.after:
            self._narrow_next = self._narrowing.linears
        handler = self._handler_for(call)
        if handler is None:
            return func(*args, **kwargs)
        if kind == "fused attention":
            return _unfused_attention(handler, *args, **kwargs)
        result = func(*args, **kwargs)
        if not isinstance(result, Tensor):
            return result
        first = args[0] if args else kwargs.get("input")
        if kind in LOOKUPS:
            other = args[1] if len(args) > 1 else kwargs.get("weight")
            return handler(result, Indices(first, other) if kind == "lookup" else Indices(other, first))
        source = (args, kwargs) if kind.startswith(OTHER) else first
        if self._keep_gradients and not torch.is_grad_enabled():
            # Inside an autograd function, as sparsemax often is, a replacement would have no gradient.
            self._deferred[id(result)] = result, cache(lambda: handler(result, source))
            return result
        if result is first:
            own = result.clone()
            return result if (new := handler(own, None)) is own else result.copy_(new)
        return handler(result, source)

    def _in_place_of(self, tensor: Tensor) -> Tensor:
        return self._deferred[id(tensor)][1]() if id(tensor) in self._deferred else tensor

    def _other_kind(self, func: Any) -> str | None:
        kind = f"{OTHER} {getattr(func, '__name__', '')}"
        is_handled = func is F.multi_head_attention_forward or func is torch._C._set_grad_enabled or func in _DROPOUTS
        return kind if not is_handled and (kind in self._kinds or OTHER in self._kinds) else None

    def _other(self, func: Any, args: Any, kwargs: Any) -> Any:
        if func is F.multi_head_attention_forward:
            with self:  # its softmax is one level down
                return _MULTI_HEAD(*args, **kwargs)
        if self._no_dropout and func in _DROPOUTS:
            return args[0] if args else kwargs["input"]
        if self._lifts_no_grad and func is torch._C._set_grad_enabled:
            return None  # a frozen encoder's `no_grad` would silently cut the gradient short
        return func(*args, **kwargs)

    def _identify(self, kind: str) -> Call:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_filename.startswith(_NOT_THE_CALLER):
            frame = frame.f_back
        place = (kind, frame.f_code.co_filename, frame.f_lineno, _path_to(frame) if self._by_callers else frame.f_lasti)
        self.calls[place] += 1
        return Call(*place, self.calls[place] - 1)


def _path_to(innermost: FrameType) -> int:
    """Tells apart the uses of one class or function by who called it."""
    frames = takewhile(lambda frame: frame.f_code.co_qualname != _ENTRY, (each for each, _ in walk_stack(innermost)))
    own = (frame for frame in frames if not frame.f_code.co_filename.startswith(_NOT_THE_CALLER))
    return hash(tuple((frame.f_code.co_filename, frame.f_lasti) for frame in own))


_FUSED_REST = ("dropout_p", "is_causal")


def _unfused_attention(
    handler: Handler,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    if enable_gqa:
        key, value = (part.repeat_interleave(query.shape[-3] // part.shape[-3], -3) for part in (key, value))
    scores = query @ key.transpose(-2, -1) * (1 / math.sqrt(query.shape[-1]) if scale is None else scale)
    if is_causal:
        attn_mask = torch.ones(scores.shape[-2:], dtype=torch.bool, device=scores.device).tril()
    if attn_mask is not None:
        scores = scores.masked_fill(~attn_mask, -math.inf) if attn_mask.dtype == torch.bool else scores + attn_mask
    return F.dropout(handler(scores.softmax(-1), scores), dropout_p) @ value
