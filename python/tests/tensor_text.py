"""Writes `tensor` and `linalg` ops as text, and keeps track of their shapes."""

import itertools
from dataclasses import dataclass


@dataclass(frozen=True)
class Dynamic:
    """An index value, plus a constant."""

    name: str
    plus: int = 0

    def __add__(self, number):
        return Dynamic(self.name, self.plus + number)

    __radd__ = __add__

    def __sub__(self, number):
        return self + -number


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple
    element: str

    @property
    def type(self):
        sizes = ["?" if isinstance(size, Dynamic) else size for size in self.shape]
        return f"tensor<{'x'.join(map(str, [*sizes, self.element]))}>"

    def __str__(self):
        return f"{self.name} : {self.type}"


def replace(items, index, item):
    return (*items[:index], item, *items[index + 1 :])


def list_typed(tensors):
    names, types = [t.name for t in tensors], [t.type for t in tensors]
    return f"{', '.join(names)} : {', '.join(types)}"


class Function:
    def __init__(self):
        self.arguments, self.lines, self.numbers = [], [], itertools.count()

    def emit(self, text):
        name = f"%{next(self.numbers)}"
        self.lines.append(f"{name} = {text}")
        return name

    def finish(self, results):
        return "\n".join(
            [
                f"func.func @main({', '.join(map(str, self.arguments))})",
                f"-> ({', '.join(result.type for result in results)}) {{",
                *self.lines,
                f"return {list_typed(results)} }}",
            ]
        )

    def take(self, shape, element):
        """A dynamic size is named after the first argument that has it."""
        tensor = Tensor(f"%in{len(self.arguments)}", tuple(shape), element)
        known = [size for other in self.arguments for size in other.shape]
        for dim, size in enumerate(shape):
            if isinstance(size, Dynamic) and size not in known:
                query = f"tensor.dim {tensor.name}, {self.index(dim)} : {tensor.type}"
                self.lines.append(f"{size.name} = {query}")
        self.arguments.append(tensor)
        return tensor

    def index(self, size):
        if isinstance(size, Dynamic):
            return self.emit(f"arith.addi {size.name}, {self.index(size.plus)} : index")
        return self.emit(f"arith.constant {size} : index")

    def mix(self, sizes):
        texts = (self.index(s) if isinstance(s, Dynamic) else str(s) for s in sizes)
        return f"[{', '.join(texts)}]"

    def scalar(self, value, element):
        return self.emit(f"arith.constant {value:e} : {element}")

    def make(self, text, shape, element):
        """`text` ends where the result's type goes."""
        kind = Tensor("", tuple(shape), element).type
        return Tensor(self.emit(f"{text} {kind}"), tuple(shape), element)

    def empty(self, shape, element):
        sizes = [self.index(size) for size in shape if isinstance(size, Dynamic)]
        return self.make(f"tensor.empty({', '.join(sizes)}) :", shape, element)

    def named(self, op, inputs, output):
        text = f"linalg.{op} ins({list_typed(inputs)}) outs({output}) ->"
        return self.make(text, output.shape, output.element)

    def fill(self, value, shape, element):
        scalar, empty = self.scalar(value, element), self.empty(shape, element)
        text = f"linalg.fill ins({scalar} : {element}) outs({empty}) ->"
        return self.make(text, shape, element)

    def generic(self, inputs, output, maps, body, reduces=False):
        """The loops are d0 and so on, and then k. The elements are %e0 and so on."""
        loops = [f"d{dim}" for dim in range(len(output.shape))]
        kinds = ['"parallel"'] * len(loops) + ['"reduction"'] * reduces
        domain = ", ".join(loops + ["k"] * reduces)
        maps = [f"affine_map<({domain}) -> ({', '.join(m or loops)})>" for m in maps]
        elements = [f"%e{i}: {t.element}" for i, t in enumerate([*inputs, output])]
        return self.make(
            f"linalg.generic {{indexing_maps = [{', '.join(maps)}], "
            f"iterator_types = [{', '.join(kinds)}]}} "
            + (f"ins({list_typed(inputs)}) " if inputs else "")
            + f"outs({output}) {{\n^bb0({', '.join(elements)}):\n{body}\n"
            f"linalg.yield %r : {output.element} }} ->",
            output.shape,
            output.element,
        )

    def map(self, op, *inputs, element=None):
        shape, own = inputs[0].shape, inputs[0].element
        operands = ", ".join(f"%e{i}" for i in range(len(inputs)))
        body = f"%r = {op} {operands} : {own}" + (f" to {element}" if element else "")
        output = self.empty(shape, element or own)
        return self.generic(inputs, output, [None] * (len(inputs) + 1), body)

    def convert(self, x, element):
        op = "arith.extf" if element == "f32" else "arith.truncf"
        return x if x.element == element else self.map(op, x, element=element)

    def broadcast(self, row, shape, *dims):
        output = self.empty(shape, row.element)
        others = [other for other in range(len(shape)) if other not in dims]
        text = f"linalg.broadcast ins({row}) outs({output}) dimensions = {others}"
        return Tensor(self.emit(text), output.shape, row.element)

    def transpose(self, x, order):
        output = self.empty([x.shape[dim] for dim in order], x.element)
        text = f"linalg.transpose ins({x}) outs({output}) permutation = {list(order)}"
        return Tensor(self.emit(text), output.shape, x.element)

    def place(self, shape, dim, begin):
        offsets = replace([0] * len(shape), dim, begin)
        return f"{self.mix(offsets)} {self.mix(shape)} {[1] * len(shape)}"

    def slice(self, x, dim, begin, size):
        shape = replace(x.shape, dim, size)
        text = f"tensor.extract_slice {x.name}{self.place(shape, dim, begin)}"
        return self.make(f"{text} : {x.type} to", shape, x.element)

    def insert(self, part, whole, dim, begin):
        place = self.place(part.shape, dim, begin)
        text = f"tensor.insert_slice {part.name} into {whole.name}{place}"
        return self.make(f"{text} : {part.type} into", whole.shape, whole.element)

    def concat(self, first, second, dim):
        shape = replace(first.shape, dim, first.shape[dim] + second.shape[dim])
        text = f"tensor.concat dim({dim}) {first.name}, {second.name}"
        return self.make(
            f"{text} : ({first.type}, {second.type}) ->", shape, first.element
        )

    def pad(self, x, dim, low, high, value):
        zeros = [0] * len(x.shape)
        indices = ", ".join(f"%i{dim}: index" for dim in range(len(zeros)))
        return self.make(
            f"tensor.pad {x.name} low{list(replace(zeros, dim, low))} "
            f"high{list(replace(zeros, dim, high))} {{ ^bb0({indices}):\n"
            f"tensor.yield {self.scalar(value, x.element)} : {x.element} }} "
            f": {x.type} to",
            replace(x.shape, dim, x.shape[dim] + low + high),
            x.element,
        )

    @staticmethod
    def group_unit(rank, dim):
        """The groups that join dimension `dim` of `rank` to its neighbour."""
        first = max(dim - 1, 0)
        singles = [[own] for own in range(rank)]
        return [*singles[:first], [first, first + 1], *singles[first + 2 :]]

    def unsqueeze(self, x, dim):
        shape = (*x.shape[:dim], 1, *x.shape[dim:])
        text = f"tensor.expand_shape {x.name} {self.group_unit(len(shape), dim)}"
        text += f" output_shape {self.mix(shape)} : {x.type} into"
        return self.make(text, shape, x.element)

    def squeeze(self, x, dim):
        text = f"tensor.collapse_shape {x.name} {self.group_unit(len(x.shape), dim)}"
        shape = x.shape[:dim] + x.shape[dim + 1 :]
        return self.make(f"{text} : {x.type} into", shape, x.element)
