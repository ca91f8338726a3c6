"""A convolution between random elementwise ops, all of which can be fused."""

import itertools
import random

import ml_dtypes
import numpy as np

FLOATS = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
DTYPES = FLOATS | {"f64": float, "i1": bool, "i8": np.int8, "i32": np.int32}
BINARY = ["addf", "subf", "mulf", "mulf", "divf", "minimumf", "maximumf"]
UNARY = ["arith.negf", "math.absf", "math.floor"]
# The dimensions of an argument, and how a token and a channel index it.
SPREADS = [
    (["c"], "c"),
    (["n"], "n"),
    ([], ""),
    (["n", 1], "n, 0"),
    (["c", "n"], "c, n"),
]


class Block:
    """`source` has one function, which takes `inputs` and gives `count` results."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.names = (f"%v{number}" for number in itertools.count())
        self.parameters, self.inputs, self.lines = [], [], []
        choose = self.random.choice
        self.element = choose(list(FLOATS))
        self.lengths = [choose([0, 1, 1, 2, 9, 70]) for _ in range(3)]
        self.is_pooled = choose([False, True])
        rows = sum(self.lengths) + (choose([0, 2]) if self.is_pooled else 0)
        self.sizes = {"n": rows, "c": choose([1, 5, 17, 40, 75, 128])}
        self.dynamic = choose([["n"], ["n"], ["n", "c"]])

        self.wide = self.take(["n", "wide"], self.element)
        self.lines += ["%c0 = arith.constant 0 : index"]
        self.lines += [f"%n = tensor.dim {self.wide}, %c0 : {self.parameters[0][1]}"]
        self.lines += [f"%c = arith.constant {self.sizes['c']} : index"]
        x = self.grow(self.slice(), choose([0, 1, 2, 4]))
        y, states = self.convolve(self.cast(x, self.element))
        y = self.grow(y, choose([0, 1, 2, 4]))
        if choose([False, True]):
            y = self.add_in_place(y)

        names, types = zip((y[0], self.tokens(y[1])), *states, strict=True)
        self.count = len(names)
        signature = ", ".join(f"{n}: {t} {a}" for n, t, a in self.parameters)
        self.source = "\n".join([
            f"func.func @f({signature}) -> ({', '.join(types)}) {{",
            *self.lines,
            f"return {', '.join(names)} : {', '.join(types)} }}",
        ])  # fmt: skip

    def shape(self, dims):
        sizes = self.sizes | {"wide": 3 * self.sizes["c"] + 8}
        return [sizes.get(dim, dim) for dim in dims]

    def spell(self, dims, element):
        sizes = zip(dims, self.shape(dims), strict=True)
        parts = ["?" if dim in self.dynamic else str(size) for dim, size in sizes]
        return f"tensor<{'x'.join([*parts, element])}>"

    def tokens(self, element):
        return self.spell(["n", "c"], element)

    def take(self, dims, element, array=None, attributes=""):
        """Adds an argument. With None for `dims`, it is a scalar."""
        if array is None:
            array = self.numbers.uniform(-3, 3, self.shape(dims or []))
            array = array > 0 if element == "i1" else array
        name = next(self.names)
        spelt = element if dims is None else self.spell(dims, element)
        self.parameters.append((name, spelt, attributes))
        self.inputs.append(np.asarray(array).astype(DTYPES[element]))
        return name

    def emit(self, text, element):
        """Returns a value: a name, and its type of element."""
        name = next(self.names)
        self.lines.append(f"{name} = {text}")
        return name, element

    def empty(self, element):
        sizes = ", ".join(f"%{dim}" for dim in self.dynamic)
        return self.emit(f"tensor.empty({sizes}) : {self.tokens(element)}", element)[0]

    def slice(self):
        first = self.random.choice([0, 1, 8, self.sizes["c"]])
        size = "%c" if "c" in self.dynamic else self.sizes["c"]
        step = self.random.choice([1, 1, 1, 2])
        where = f"[0, {first}] [%n, {size}] [1, {step}]"
        types = f"{self.parameters[0][1]} to {self.tokens(self.element)}"
        return self.emit(
            f"tensor.extract_slice {self.wide}{where} : {types}", self.element
        )

    def broadcast(self, element):
        dims, indices = self.random.choice(SPREADS)
        source, a, b = self.take(dims, element), next(self.names), next(self.names)
        return self.emit(
            f"""linalg.generic {{indexing_maps = [affine_map<(n, c) -> ({indices})>,
                affine_map<(n, c) -> (n, c)>],
                iterator_types = ["parallel", "parallel"]}}
                ins({source} : {self.spell(dims, element)})
                outs({self.empty(element)} : {self.tokens(element)}) {{
              ^bb0({a}: {element}, {b}: {element}): linalg.yield {a} : {element}
            }} -> {self.tokens(element)}""",
            element,
        )

    def fill(self, element):
        tokens = self.tokens(element)
        if self.random.random() < 0.5:
            scalar = self.take(None, element)
        else:
            scalar = self.emit(f"arith.constant 0.375 : {element}", element)[0]
        operands = f"ins({scalar} : {element}) outs({self.empty(element)} : {tokens})"
        return self.emit(f"linalg.fill {operands} -> {tokens}", element)

    def side(self, element):
        """Returns a value that the convolution has no part in."""
        own = self.random.choice([element] * 5 + list(DTYPES))
        value = self.random.choice([
            self.slice,
            lambda: (self.take(["n", "c"], own), own),
            lambda: self.broadcast(own),
            lambda: self.fill(element),
            lambda: self.grow(self.slice(), 1),
        ])()  # fmt: skip
        return self.cast(value, element)

    def cast(self, value, element):
        name, own = value
        if own == element:
            return value
        if {own, element} == {"f16", "bf16"}:
            return self.cast(self.cast(value, "f32"), element)
        if own.startswith("i"):
            op = "uitofp" if own == "i1" else "sitofp"
        else:
            op = "extf" if int(own[-2:]) < int(element[-2:]) else "truncf"
        types = f"{self.tokens(own)} to {self.tokens(element)}"
        return self.emit(f"arith.{op} {name} : {types}", element)

    def step(self, value):
        name, element = value
        tokens, choose = self.tokens(element), self.random.choice
        kind = choose(["binary"] * 3 + ["linalg", "twice", "select", "unary", "cast"])
        if kind == "cast":
            return self.cast(value, choose(list(FLOATS)))
        if kind == "unary":
            return self.emit(f"{choose(UNARY)} {name} : {tokens}", element)
        other = self.step(value) if kind == "twice" else self.side(element)
        pair = ", ".join(self.random.sample([name, self.cast(other, element)[0]], 2))
        if kind == "linalg":
            op = choose(["add", "mul", "max"])
            operands = f"ins({pair} : {tokens}, {tokens})"
            operands += f" outs({self.empty(element)} : {tokens})"
            return self.emit(f"linalg.{op} {operands} -> {tokens}", element)
        if kind == "select" and self.random.random() < 0.2:
            flag = self.take(None, "i1")
            return self.emit(f"arith.select {flag}, {pair} : {tokens}", element)
        if kind == "select":
            mask = self.emit(f"arith.cmpf olt, {pair} : {tokens}", "i1")[0]
            if self.random.random() < 0.3:
                given = self.broadcast("i1")[0]
                mask = self.emit(
                    f"arith.xori {mask}, {given} : {self.tokens('i1')}", "i1"
                )[0]
            types = f"{self.tokens('i1')}, {tokens}"
            return self.emit(f"arith.select {mask}, {pair} : {types}", element)
        return self.emit(f"arith.{choose(BINARY)} {pair} : {tokens}", element)

    def grow(self, value, steps):
        for _ in range(steps):
            value = self.step(value)
        return value

    def add_in_place(self, value):
        name, element = value
        writable = "{bufferization.writable = true}"
        residual = self.take(["n", "c"], element, attributes=writable)
        tokens = self.tokens(element)
        operands = f"ins({name}, {residual} : {tokens}, {tokens})"
        operands += f" outs({residual} : {tokens})"
        return self.emit(f"linalg.add {operands} -> {tokens}", element)

    def convolve(self, x):
        """Returns the output, and the names and types of the other results."""
        choose, element = self.random.choice, self.element
        taps, dilation = choose([1, 2, 3, 3, 4, 7]), choose([1, 1, 1, 2])
        state = [4 if self.is_pooled else 3, "c", (taps - 1) * dilation]
        captured = [3, 2, "c"]

        def clause(key, dims, element=element, array=None):
            name = self.take(dims, element, array)
            return f"{key}({name} : {self.spell(dims, element)})"

        clauses = [
            f'activation("{choose(["none", "silu"])}") dilation({dilation})',
            f"state_update_capacity(2) input({x[0]} : {self.tokens(element)})",
            clause("weight", ["c", 1, taps]),
            clause("offsets", [4], "i32", np.cumsum([0, *self.lengths])),
            clause("bias", ["c"]) if choose([False, True]) else "",
            clause("state_pool" if self.is_pooled else "initial_state", state),
        ]
        if self.is_pooled:
            clauses.append(
                clause("slots", [3], "i32", self.random.sample(range(-1, 4), 3))
            )
        clauses.append(clause("capture_count", [3], "i32", [2, 1, 2]))
        clauses.append(f"output({self.empty(element)} : {self.tokens(element)})")
        if not self.is_pooled:
            clauses.append(clause("final_state", state))
        clauses.append(clause("state_update", captured))
        op = "pooled" if self.is_pooled else "varlen"
        self.lines.append(f"%y, %s, %u = ccv.{op}_causal_conv {' '.join(clauses)}")
        others = [
            ("%s", self.spell(state, element)),
            ("%u", self.spell(captured, element)),
        ]
        return ("%y", element), others
