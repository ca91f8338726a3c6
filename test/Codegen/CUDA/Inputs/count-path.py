"""usage: cuobjdump -sass KERNEL | count-path.py LANES ROWS MOST

Prints what a whole tile of a 4-tap prefill costs, and fails above MOST an element.
That is the shortest way from entry to exit that loads and stores all of the tile, so
index arithmetic and checks count too.
"""

import collections
import re
import sys

lanes, rows, most = map(int, sys.argv[1:])
code = re.findall(r"/\*[0-9a-f]{4,}\*/\s+([^;]+);", sys.stdin.read())
# The loads include 3 rows of history and 4 of weights.
whole = (rows + 7, rows)

frontier, seen = collections.deque([(1, 0, 0, 0)]), set()
while True:
    length, index, loads, stores = frontier.popleft()
    if (index, loads, stores) in seen or loads > whole[0] or stores > whole[1]:
        continue
    seen.add((index, loads, stores))
    text = code[index]
    if "EXIT" in text and (loads, stores) == whole:
        break
    loads += bool(re.search(r"LDG\.E\.(64|128)", text))
    stores += bool(re.search(r"STG\.E\.(64|128)", text))
    if target := re.search(r"BRA.*0x([0-9a-f]+)", text):
        frontier.append((length + 1, int(target[1], 16) // 16, loads, stores))
    if not re.match(r"EXIT|BRA 0x", text):
        frontier.append((length + 1, index + 1, loads, stores))

cost = length / (rows * lanes)
print(f"{length} instructions: {cost:.2f} an element")
sys.exit(cost > most)
