"""Prints a line for each loop and each linalg op of the IR on standard input.

FileCheck cannot see where a loop ends, or what a view is of. So each line starts
with the number of loops around it, and names the buffers behind its operands.
"""

import re
import sys

VIEW = r"(%\w+) = (?:memref\.(?:subview|cast|transpose)|builtin\.unrealized\w+) (%\w+)"
ROWS = r"(%\w+) = memref\.reinterpret_cast %alloca.* to memref<(\w+)"
FLOAT_OP = r"= (math\.\w+|arith\.\w+f) "
buffers = {}


def describe(value):
    constant = re.fullmatch(r"%c(\d+)(_\d+)?", value)
    return constant[1] if constant else buffers.get(value, "?")


def describe_linalg(header, body):
    op = re.search(r"linalg\.(\w+)", header)[1]
    ins, out, shape = re.search(
        r"ins\((.*?) : .* outs\((%\w+) : memref<(\w+)", header
    ).groups()
    sources = [describe(value) for value in ins.split(", ")]
    text = f"{op} {shape} {describe(out)} from {' '.join(dict.fromkeys(sources))}"
    if sums := re.findall(r"math\.fma %\S+, %\S+, (%\w+)", body):
        elements = re.findall(r"%\w+", body.splitlines()[0])
        origins = dict(zip(elements, [*sources, "itself"], strict=True))
        text += f" fma={len(sums)} start={origins.get(sums[0], 'none')}"
    return text + f" div={body.count('arith.divf')}" * (op == "generic")


def main():
    loops = []
    lines = iter(sys.stdin)
    for line in lines:
        indent = len(line) - len(line.lstrip())
        loops = [loop for loop in loops if loop < indent]
        if function := re.search(r"func\.func (@\w+)", line):
            buffers.clear()
            buffers.update({name: name for name in re.findall(r"%arg\d+", line)})
            print(function[1])
        elif scratch := re.search(r"(%\w+) = memref\.alloca.*memref<(\w+)>", line):
            buffers[scratch[1]] = scratch[2]
        elif rows := re.search(ROWS, line):
            buffers[rows[1]] = rows[2]
        elif choice := re.search(r"(%\w+) = arith\.select .*, (%\w+) : memref", line):
            buffers[choice[1]] = describe(choice[2])
        elif view := re.search(VIEW + r"(?:\[(\d+),[^]]*\] \[1,)?", line):
            # One row of a block's scratch.
            is_row = view[3] and re.search(r"x\d{4}x", describe(view[2]))
            buffers[view[1]] = describe(view[2]) + (f"[{view[3]}]" if is_row else "")
        elif loop := re.search(r"scf\.for \S+ = (\S+) to (\S+) step (\S+)", line):
            print(
                len(loops), "for {} to {} step {}".format(*map(describe, loop.groups()))
            )
            loops.append(indent)
        elif "linalg." in line:
            body = ""
            while "linalg.generic" in line and "linalg.yield" not in body:
                body += next(lines)
            print(len(loops), describe_linalg(line, body))
        elif stray := re.search(FLOAT_OP, line):
            print(len(loops), "stray", stray[1])
        elif other := re.match(r" *(%\w+) = ", line):
            buffers.pop(other[1], None)


main()
