"""Attention with any of its features, beside PyTorch in float64.

As a script, it runs each feature alone and then random combinations.
"""

import argparse
import dataclasses
import math
import multiprocessing
import os
import random
import sys
from functools import partial

import torch

from tools import BUILD

# Without a build, the installed package is tested.
sys.path.insert(0, str(BUILD / "python"))

import ck_mlir as ck
from ck_mlir import builder

DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "fp8": torch.float8_e4m3fn,
}


@dataclasses.dataclass(frozen=True)
class Case:
    seed: int = 0
    query_type: str = "bf16"
    key_type: str = ""
    sequences: int = 2
    heads: int = 1
    groups: int = 1
    head: int = 64
    value: int = 64
    # The most of a sequence.
    queries: int = 150
    keys: int = 200
    # "whole", "lengths", "offsets", "packed" or "gaps", and for the keys also "pages".
    query_storage: str = "whole"
    key_storage: str = "whole"
    page: int = 16
    causal: bool = False
    bottom_right: bool = False
    window: tuple | None = None
    scale: float | None = None
    softcap: float = 0
    alibi: bool = False
    sink: bool = False
    dropout: bool = False
    # Their letters.
    bias: str = ""
    mask: str = ""
    is_dynamic: bool = False
    schedule: str = ""
    # "", "reproducible" or "atomics".
    backward: str = "reproducible"

    def __str__(self):
        fields = dataclasses.asdict(self).items()
        return f"Case({', '.join(f'{k}={v!r}' for k, v in fields if v != getattr(Case, k))})"


FEATURES = {
    "plain": Case(),
    "atomics": Case(backward="atomics", causal=True),
    "causal": Case(causal=True, query_type="f16"),
    "bottom_right": Case(causal=True, bottom_right=True, queries=230),
    "window": Case(window=(40, 7), bottom_right=True),
    "lengths": Case(query_storage="lengths", key_storage="lengths"),
    "left_padding": Case(query_storage="offsets", key_storage="offsets"),
    "packed": Case(query_storage="packed", key_storage="packed", sequences=4),
    "gaps": Case(query_storage="gaps", key_storage="gaps", sequences=3),
    "pages": Case(key_storage="pages"),
    "odd_pages": Case(key_storage="pages", page=5),
    "softcap": Case(softcap=2.5),
    "alibi": Case(alibi=True, heads=2),
    "sink": Case(sink=True, groups=2),
    "dropout": Case(dropout=True),
    "bias": Case(bias="bhgqk"),
    "key_mask": Case(mask="bk"),
    "mask": Case(mask="qk"),
    "groups": Case(groups=3, heads=2, queries=70),
    "fp8_cache": Case(key_type="fp8"),
    "fp8": Case(query_type="fp8"),
    "f32": Case(query_type="f32", head=32, value=24),
    "negative_scale": Case(scale=-0.2, causal=True),
    "mla_prefill": Case(head=192, value=128, sequences=1, causal=True),
    "mla_decoding": Case(head=576, value=512, groups=16, queries=2, key_storage="pages"),
    "decoding": Case(queries=3, groups=4, keys=1300, causal=True, bottom_right=True, backward=""),
    "long_heads": Case(head=512, value=512, sequences=1, causal=True),
    "dynamic": Case(is_dynamic=True, causal=True),
}


def draw_case(seed):
    rng = random.Random(seed)

    def sometimes(*choices, share=0.25):
        return rng.choice(choices) if rng.random() < share else type(choices[0])()

    stored = ["whole", "whole", "lengths", "offsets", "packed", "gaps"]
    head = rng.choice([8, 20, 32, 40, 64, 64, 96, 128, 128, 192, 256, 300])
    query_type = rng.choice(["f16", "f16", "bf16", "bf16", "bf16", "f32", "fp8"])
    return Case(
        seed,
        query_type,
        sometimes("fp8", share=0.1),
        sequences=rng.randint(1, 4),
        heads=rng.randint(1, 2),
        groups=rng.choice([1, 1, 2, 3, 8]),
        head=head,
        value=rng.choice([head, head, 16, 72, 128]),
        queries=rng.choice([1, 3, 17, 64, 100, 129, 270]),
        keys=rng.choice([1, 30, 64, 129, 200, 333, 1100]),
        query_storage=rng.choice(stored),
        key_storage=rng.choice([*stored, "pages", "pages"]),
        page=rng.choice([1, 7, 16, 48, 256]),
        causal=rng.random() < 0.5,
        bottom_right=rng.random() < 0.5,
        window=sometimes((0, 0), (31, -1), (-1, 20), (100, 3), (300, 300)) or None,
        scale=sometimes(0.05, -0.1, 0.3) or None,
        softcap=sometimes(2.0, 30.0),
        alibi=sometimes(True),
        sink=sometimes(True),
        dropout=sometimes(True),
        bias=sometimes("bhgqk", "qk", "hk", "gq"),
        mask=sometimes("bk", "qk", "bhgqk", "gk", "q"),
        is_dynamic=sometimes(True),
        schedule=sometimes("split_k = 3", share=0.15),
        backward=rng.choice(["", "reproducible", "atomics"]),
    )


class Storage:
    """Where the queries, or the keys, of each sequence are."""

    def __init__(self, kind, letter, most, case):
        count, self.lists, self.table = case.sequences, {}, None
        self.lengths = [most] * count
        if kind != "whole":
            self.lengths = [
                random.choice([0, most, *[random.randint(1, most)] * 6]) for _ in self.lengths
            ]
        gaps = [random.randint(0, 40) * (kind in ("offsets", "gaps")) for _ in range(count)]
        if kind in ("packed", "gaps"):
            ends = torch.tensor([0, *self.lengths]).cumsum(0) + torch.tensor([*gaps, 0]).cumsum(0)
            self.term, self.shape = letter, [int(ends[-1]) + 3]
            self.rows = [(torch.arange(n) + ends[i],) for i, n in enumerate(self.lengths)]
            self.lists["offsets"] = ends.int()
        elif kind == "pages":
            entries = -(-most // case.page)
            self.term, self.shape = f"p{letter}", [count * entries + 2, case.page]
            self.table = torch.randperm(self.shape[0])[2:].view(count, entries).int()
            positions = map(torch.arange, self.lengths)
            pairs = zip(self.table, positions, strict=True)
            self.rows = [(pages[j // case.page].long(), j % case.page) for pages, j in pairs]
        else:
            self.term, self.shape = f"b{letter}", [count, most + max(gaps)]
            self.rows = [(i, torch.arange(n) + gaps[i]) for i, n in enumerate(self.lengths)]
            if kind == "offsets":
                self.lists["offsets"] = torch.tensor(gaps)
        if kind not in ("whole", "packed"):
            self.lists["lengths"] = torch.tensor(self.lengths).int()


class Problem:
    def __init__(self, case):
        random.seed(case.seed)
        torch.manual_seed(case.seed)
        self.case = case
        self.queries = Storage(case.query_storage, "q", case.queries, case)
        self.keys = Storage(case.key_storage, "k", case.keys, case)
        self.extents = {"b": case.sequences, "h": case.heads, "g": case.groups}
        self.extents |= {"q": case.queries, "k": case.keys, "d": case.head, "v": case.value}
        self.terms = {"q": self.queries.term + "hgd"}
        self.terms |= {"k": self.keys.term + "hd", "v": self.keys.term + "hv"}
        rows, columns = self.queries.shape, self.keys.shape
        key_type = DTYPES[case.key_type or case.query_type]
        self.tensors = tensors = {
            "q": self.draw("hgd", rows).to(DTYPES[case.query_type]),
            "k": self.draw("hd", columns).to(key_type),
            "v": self.draw("hv", columns).to(key_type),
        }
        self.terms |= {"bias": case.bias, "mask": case.mask, "sink": "hg", "alibi": "hg"}
        for name in ("bias", "mask", "sink", "alibi"):
            if getattr(case, name):
                tensors[name] = self.draw(self.terms[name])
        if case.alibi:
            tensors["alibi"] = tensors["alibi"].abs() / 16
        if case.mask:
            tensors["mask"] = tensors["mask"] > -0.5
        for name, storage in (("query", self.queries), ("key", self.keys)):
            tensors |= {f"{name}_{kind}": entries for kind, entries in storage.lists.items()}
        if self.keys.table is not None:
            tensors["pages"] = self.keys.table

    def draw(self, term, before=()):
        return torch.randn([*before, *(self.extents[letter] for letter in term)])

    def spread(self, tensors, name, i):
        """An input over the heads, groups, queries and keys of sequence `i`."""
        term, x = self.terms[name], tensors[name]
        x = x.view([self.extents[letter] if letter in term else 1 for letter in "bhgqk"])
        return x[i if "b" in term else 0, :, :, : self.queries.lengths[i], : self.keys.lengths[i]]

    def define(self, tensors):
        """The result, the log-sum-exp, and which keys any query sees."""
        case, q = self.case, tensors["q"]
        sink = tensors["sink"] if case.sink else q.new_full(q.shape[-3:-1], -math.inf)
        o, lse = q.new_zeros(*q.shape[:-1], case.value), sink.detach().expand(q.shape[:-1]).clone()
        seen = torch.zeros(tensors["k"].shape[:-1], dtype=torch.bool)
        for i, (rows, columns) in enumerate(zip(self.queries.rows, self.keys.rows, strict=True)):
            s = torch.einsum("qhgd,khd->hgqk", q[rows], tensors["k"][columns])
            s = s * (case.scale or case.head**-0.5)
            count, length = s.shape[2:]
            p = torch.arange(count)[:, None] + (length - count) * case.bottom_right
            j = torch.arange(length)
            s = (s / case.softcap).tanh() * case.softcap if case.softcap else s
            s = s - self.spread(tensors, "alibi", i) * (p - j).abs() if case.alibi else s
            s = s + self.spread(tensors, "bias", i) if case.bias else s
            left, right = (math.inf if x < 0 else x for x in case.window or (-1, -1))
            visible = (j >= p - left) & (j <= p + (0 if case.causal else right))
            visible = visible & self.spread(tensors, "mask", i) if case.mask else visible
            seen[columns] = visible.expand(s.shape).any(2).any(1).T
            s = torch.cat(
                [s.where(visible, -math.inf), sink[..., None, None].expand(-1, -1, count, 1)], -1
            )
            lse[rows] = s.detach().logsumexp(-1).permute(2, 0, 1)
            has_keys = s.isfinite().any(-1, keepdim=True)
            weights = (s.where(has_keys, 0).softmax(-1) * has_keys)[..., :-1]
            weights = weights * 1.25 * ((3 * p + 7 * j + i) % 5 != 0) if case.dropout else weights
            o[rows] = torch.einsum("hgqk,khv->qhgv", weights, tensors["v"][columns])
        return o, lse, seen

    def write_clauses(self, values):
        case, program = self.case, values["q"].program
        clauses = {name: x for name, x in values.items() if name.startswith(("query_", "key_"))}
        if "pages" in values:
            clauses["pages"] = "bp", values["pages"]
        clauses |= {"sequences": "b" if clauses else None, "along": "q", "scale": case.scale}
        clauses |= {"causal": case.causal, "bottom_right": case.bottom_right, "window": case.window}
        inputs = {name: (term, values[name]) for name, term in self.terms.items() if name in values}
        clauses |= {"bias": inputs.get("bias"), "sink": inputs.get("sink")}

        def apply(name, *operands):
            return builder.apply(name if "." in name else f"arith.{name}", *operands)

        def at(letter):
            return builder.convert(builder.index(program, letter), "i32")

        def score(s, slope=None):
            if case.softcap:
                s = apply("mulf", apply("math.tanh", apply("divf", s, case.softcap)), case.softcap)
            if slope:
                distance = builder.convert(
                    apply("math.absi", apply("subi", at("q"), at("k"))), "f32"
                )
                s = apply("subf", s, apply("mulf", slope, distance))
            return s

        def drop():
            number = apply("addi", apply("muli", at("q"), 3), apply("muli", at("k"), 7))
            keeps = builder.compare("ne", apply("remsi", apply("addi", number, at("b")), 5), 0)
            return builder.select(keeps, program.constant(1.25, "f32"), 0.0)

        if case.softcap or case.alibi:
            clauses["score"] = [inputs["alibi"]] if case.alibi else [], score
        if case.mask:
            clauses["mask"] = [inputs["mask"]], lambda keeps: keeps
        if case.dropout:
            clauses["dropout"] = [], drop
        return clauses

    def write(self, tensors):
        """The forward op, or with "do" among `tensors` the backward one."""
        case, program = self.case, builder.Program()
        values = {}
        for name, x in tensors.items():
            fixed = {"q": 3, "o": 3, "do": 3, "lse": 2, "k": 2, "v": 2}.get(name, x.ndim)
            opened = (x.ndim - fixed) * case.is_dynamic
            values[name] = program.argument(x.dtype, [None] * opened + [*x.shape[opened:]])
        terms = [self.terms[name] for name in "qkv"]
        operands = [f"{','.join(terms)}->{terms[0][:-1]}v", *(values[name] for name in "qkv")]
        clauses = self.write_clauses(values)
        if "do" in values:
            operands += [values[name] for name in ("o", "lse", "do")]
            fields = [case.schedule] * (case.schedule != "" and "split_k" not in case.schedule)
            schedule = ", ".join(fields + ["atomics = true"] * (case.backward == "atomics"))
            results = builder.attention_bwd(
                *operands, bias_gradient=case.bias == "bhgqk", schedule=schedule, **clauses
            )
        else:
            results = builder.attention_with_lse(*operands, schedule=case.schedule, **clauses)
        for result in results:
            program.result(result)
        return program

    def run(self, tensors, target, device):
        function = ck.compile(str(self.write(tensors)), target).f
        arguments = [x.to(device) for x in tensors.values()]
        # Elements that a kernel leaves out must show.
        results = [x.fill_(math.nan) for x in function(*arguments)]
        return [x.cpu() for x in function(*arguments, out=results)]


def compare(name, got, expected, unit):
    """A row may be off by a few roundings of its own size and of the usual one."""
    got, expected = got.double(), expected.detach()
    finite = expected.where(expected.isfinite(), 0)
    usual = finite.square().sum() / finite.count_nonzero().clamp(min=1)
    bound = 4 * unit * (finite.abs() + (finite.square().mean(-1, True) + usual).sqrt() + 0.05)
    wrong = ~((got == expected) | ((got - expected).abs() <= bound))
    if wrong.any():
        at = tuple(wrong.nonzero()[0].tolist())
        raise AssertionError(
            f"{int(wrong.sum())} of {wrong.numel()} elements of {name} are wrong: "
            f"{at} is {got[at]:.6g}, not {expected[at]:.6g}"
        )


def check(case, target, device="cpu"):
    problem = Problem(case)
    tensors = problem.tensors
    exact = {
        name: x.double().requires_grad_() if x.is_floating_point() else x
        for name, x in tensors.items()
    }
    o, lse, seen = problem.define(exact)
    # What no query sees, and what is no query, must not matter.
    used = torch.zeros(problem.queries.shape, dtype=torch.bool)
    for rows in problem.queries.rows:
        used[rows] = True
    for name, matters in (("q", used[..., None, None]), ("k", seen), ("v", seen)):
        tensors[name] = (
            tensors[name].float().where(matters[..., None], math.nan).to(tensors[name].dtype)
        )

    got, got_lse = problem.run(tensors, target, device)
    unit = max(torch.finfo(got.dtype).eps, 1e-5)
    compare("o", got, o, unit)
    compare("lse", got_lse, lse, 1e-5)
    if not case.backward:
        return
    do = torch.randn(o.shape).to(got.dtype)
    names = ["q", "k", "v"] + ["bias"] * (case.bias == "bhgqk")
    expected = torch.autograd.grad(o, [exact[name] for name in names], do.double())
    gradients = problem.run(tensors | {"o": got, "lse": got_lse, "do": do}, target, device)
    for name, gradient, wanted in zip(names, gradients, expected, strict=True):
        if name in "kv" and problem.keys.table is not None:
            wanted = wanted[problem.keys.table.flatten().long()]
        compare(f"d{name}", gradient, wanted, 2 * unit)


def describe_failure(case, options):
    torch.set_num_threads(1)
    try:
        check(case, options.target, options.device)
    except (AssertionError, ck.Error) as error:
        return f"{case}\n  {str(error)[:600]}"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, help="how many random combinations to run")
    parser.add_argument("--first", type=int, default=0, help="the first one's seed")
    parser.add_argument("--features", nargs="*", default=[*FEATURES], help="those to run alone")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many run at once")
    parser.add_argument("--schedule", help="fields for all, such as 'grid = persistent'")
    parser.add_argument("--target", default="gfx942")
    parser.add_argument("--device", default="cpu", help="PyTorch's; a card needs --target too")
    options = parser.parse_args()
    cases = [FEATURES[name] for name in options.features]
    cases += map(draw_case, range(options.first, options.first + options.count))
    if options.schedule:
        cases = [dataclasses.replace(case, schedule=options.schedule) for case in cases]
    failures = 0
    with multiprocessing.get_context("spawn").Pool(options.jobs) as pool:
        for failure in filter(None, pool.imap(partial(describe_failure, options=options), cases)):
            failures += 1
            print(failure, flush=True)
    print(f"{len(cases) - failures} of {len(cases)} cases passed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
