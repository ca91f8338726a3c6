"""Draws one of the ways to write a causal convolution in linalg, or a near miss."""

import functools
import random

import numpy as np
from functions import TYPE_NAMES
from tensor_text import Dynamic, Function, replace

# With the first three, the program is no causal convolution of its tokens.
MISSES = ["centred", "stride", "padding value", "state slice"]


class Spelling(Function):
    """`source` takes `arrays`, and gives `count` results."""

    def __init__(self, seed, miss=None):
        super().__init__()
        self.choose = random.Random(seed).choice
        self.rng, self.miss, self.arrays = np.random.default_rng(seed), miss, []
        choose = self.choose
        self.dtype = choose([np.float32, *TYPE_NAMES])
        self.taps = choose([3, 4, 5] if miss else [1, 2, 3, 4, 4, 7])
        self.dilation = choose([1, 1, 2, 3])
        self.reach = (self.taps - 1) * self.dilation
        self.sizes = {
            "%B": choose([1, 2, 3]),
            "%L": choose([5, 9] if miss else [1, 1, 2, 5, 19]),
        }
        self.sequences, self.length = (
            Dynamic(name) if miss != "stride" and choose([0, 0, 1]) else size
            for name, size in self.sizes.items()
        )
        self.channels = choose([2, 3, 8, 21])
        # The dimensions, as the convolution has them.
        self.time, self.channel = choose([(1, 2), (2, 1)])
        results = self.write()
        self.source, self.count = self.finish(results), len(results)

    def draw(self, *shape):
        """Sums of products of these are exact in 16 bits, in any order."""
        sizes = [self.sizes[s.name] if isinstance(s, Dynamic) else s for s in shape]
        self.arrays.append((self.rng.integers(-4, 5, sizes) / 4).astype(self.dtype))
        return self.take(shape, TYPE_NAMES[self.dtype])

    def get_shape(self, length):
        shape = (self.sequences, self.channels, self.channels)
        return replace(shape, self.time, length)

    def draw_batch(self, length):
        shape = self.get_shape(length)
        if self.choose([0, 1]):
            return self.draw(*shape)
        return self.transpose(self.draw(shape[0], shape[2], shape[1]), [0, 2, 1])

    def draw_gate(self):
        """It may be one of several in a projection, or alike along a dimension."""
        way, shape = (
            self.choose(["whole", "cut", "broadcast"]),
            self.get_shape(self.length),
        )
        if way == "cut":
            wide = self.draw(*replace(shape, self.channel, 2 * self.channels + 1))
            return self.slice(wide, self.channel, self.choose([0, 3]), self.channels)
        if way == "whole":
            return self.draw_batch(self.length)
        dims = sorted(self.rng.permutation(3)[: self.choose([1, 2])].tolist())
        return self.broadcast(self.draw(*(shape[dim] for dim in dims)), shape, *dims)

    def join(self, first, second):
        width = first.shape[self.time]
        way = self.choose(["concat", "insert", "branch"])
        if way == "concat":
            return self.concat(first, second, self.time)
        whole = self.empty(
            self.get_shape(second.shape[self.time] + width), first.element
        )
        if way == "insert":
            whole = self.insert(first, whole, self.time, 0)
            return self.insert(second, whole, self.time, width)
        bound, indices = self.index(width), ["%i0", "%i1", "%i2"]
        later = ", ".join(replace(indices, self.time, "%later"))
        body = "".join(f"%i{dim} = linalg.index {dim} : index\n" for dim in range(3))
        body += f"""%old = arith.cmpi ult, %i{self.time}, {bound} : index
            %r = scf.if %old -> {first.element} {{
              %v = tensor.extract {first.name}[%i0, %i1, %i2] : {first.type}
              scf.yield %v : {first.element}
            }} else {{
              %later = arith.subi %i{self.time}, {bound} : index
              %v = tensor.extract {second.name}[{later}] : {second.type}
              scf.yield %v : {first.element}
            }}"""
        return self.generic([], whole, [None], body)

    def surround(self, x, low, high):
        value = self.choose([1, -0.0]) if self.miss == "padding value" else 0
        way = self.choose(["pad", "insert", "join"])
        if low == high == 0:
            return x
        if way == "insert":
            shape = self.get_shape(x.shape[self.time] + low + high)
            return self.insert(x, self.fill(value, shape, x.element), self.time, low)
        if way == "join" and high == 0:
            return self.join(self.fill(value, self.get_shape(low), x.element), x)
        return self.pad(x, self.time, low, high, value)

    def convolve_by_op(self, samples, init, stride):
        way = self.choose(["1d", "2d", "generic"])
        is_last = self.channel == 2
        weight = self.draw(*[self.channels, self.taps][:: -1 if is_last else 1])
        if way == "generic":
            element, loops = init.element, ["d0", "d1", "d2"]
            window = f"d{self.time} * {stride} + k * {self.dilation}"
            body = f"""%p = arith.mulf %e1, %e0 : {element}
                %r = arith.addf %p, %e2 : {element}"""
            return self.generic(
                [self.convert(samples, element), self.convert(weight, element)],
                init,
                [
                    replace(loops, self.time, window),
                    ["k", "d2"] if is_last else ["d1", "k"],
                    None,
                ],
                body,
                reduces=True,
            )
        op = f"depthwise_conv_1d_{'nwc_wc' if is_last else 'ncw_cw'}"
        steps = [[stride], [self.dilation]]
        if way == "2d":
            op = f"depthwise_conv_2d_{'nhwc_hwc' if is_last else 'nchw_chw'}"
            after = self.choose([0, 1])
            unit = self.time + after
            samples, init = self.unsqueeze(samples, unit), self.unsqueeze(init, unit)
            weight = self.unsqueeze(weight, unit - 1)
            steps = [[*step, 1][:: 1 if after else -1] for step in steps]
        kind = f"tensor<{len(steps[0])}xi64>"
        op += f" {{strides = dense<{steps[0]}> : {kind},"
        op += f" dilations = dense<{steps[1]}> : {kind}}}"
        sums = self.named(op, [samples, weight], init)
        return self.squeeze(sums, unit) if way == "2d" else sums

    def convolve_by_slices(self, samples, init):
        weight, terms = self.draw(self.channels, self.taps), []
        for tap in self.rng.permutation(self.taps).tolist():
            row = self.squeeze(self.slice(weight, 1, tap, 1), 1)
            factors = [
                self.slice(
                    samples, self.time, tap * self.dilation, init.shape[self.time]
                ),
                self.broadcast(row, init.shape, self.channel),
            ]
            factors = [self.convert(factor, init.element) for factor in factors]
            terms.append(self.map("arith.mulf", *factors[:: self.choose([1, -1])]))
        return functools.reduce(functools.partial(self.map, "arith.addf"), terms, init)

    def convolve(self, samples):
        stride = 2 if self.miss == "stride" else 1
        length = samples.shape[self.time] - self.reach
        shape = self.get_shape(length if stride == 1 else (length + 1) // 2)
        element = self.choose(["f32", samples.element])
        bias, place = None, self.choose([None, "first", "last"])
        if place:
            row = self.convert(self.draw(self.channels), element)
            bias = self.broadcast(row, shape, self.channel)
        init = bias if place == "first" else self.fill(0, shape, element)
        if self.taps > 1 and stride == 1 and self.choose([0, 0, 1]):
            sums = self.convolve_by_slices(samples, init)
        else:
            sums = self.convolve_by_op(samples, init, stride)
        return self.map("arith.addf", sums, bias) if place == "last" else sums

    def silu(self, x):
        ones = self.fill(1, x.shape, x.element)
        power = self.map("math.exp", self.map("arith.negf", x))
        denominator = self.map("arith.addf", *[power, ones][:: self.choose([1, -1])])
        if self.choose([0, 1]):
            return self.map("arith.divf", x, denominator)
        return self.map("arith.mulf", self.map("arith.divf", ones, denominator), x)

    def write(self):
        choose, reach = self.choose, self.reach
        samples = self.draw_batch(self.length)
        element = samples.element
        if choose([0, 0, 1]):
            samples = self.map("arith.mulf", samples, self.draw_gate())
        tokens = samples
        width = choose([0, reach // 2, reach, reach, reach + 1, reach + 3])
        if self.miss:
            width = reach if self.miss == "state slice" else 0
        if width:
            samples = self.join(self.draw_batch(width), samples)
        states, self.has_whole_state = [], width >= reach > 0
        if width and (self.miss or choose([0, 1, 1])):
            begin = self.length - (self.miss == "state slice")
            states.append(self.slice(samples, self.time, begin, width))

        # PyTorch pads both sides, and drops the outputs that it does not want.
        low, high = choose([(max(reach - width, 0), 0), (reach, reach)])
        if self.miss == "centred":
            low, high = reach - 1, 1
        y = self.convolve(self.surround(samples, low, high))
        steps = [
            lambda y: self.slice(y, self.time, low + width - reach, self.length),
            lambda y: self.convert(y, element),
            *[self.silu] * choose([0, 1]),
        ]
        if self.miss in ["centred", "stride"]:
            del steps[0]
        for index in self.rng.permutation(len(steps)):
            y = steps[index](y)
        if choose([0, 0, 0, 1]):
            states.append(self.map("arith.negf", tokens))
        if self.miss != "stride" and choose([0, 0, 1]):
            y = self.map("arith.mulf", self.draw_gate(), y)
        return [choose([y, self.transpose(y, [0, 2, 1])]), *states]
