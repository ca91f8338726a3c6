"""Reads `cuobjdump -sass`, and prints what a whole tile of a prefill costs.

That is the shortest way from the kernel's entry through its longest run of vector
stores with no branch between them, so index arithmetic and checks count too.
"""

import heapq
import re
import sys

lanes, most = int(sys.argv[1]), float(sys.argv[2])
code = re.findall(r"/\*[0-9a-f]{4,}\*/\s+([^;]+);", sys.stdin.read())

rows, end, stores = 0, None, 0
for index, text in enumerate(code):
    stores += text.startswith("STG.E") and ".U16" not in text
    if re.search("BRA|EXIT", text):
        if stores > rows:
            rows, end = stores, index
        stores = 0

frontier, seen = [(1, 0, 0)], set()
while True:
    length, index, loads = heapq.heappop(frontier)
    # It must load the rows, 3 more of history and 4 taps, and not skip any.
    if index == end and loads == rows + 7:
        break
    if (index, loads) in seen:
        continue
    seen.add((index, loads))
    text = code[index]
    loads = min(loads + bool(re.search(r"LDG\.E\.(64|128)", text)), rows + 7)
    if target := re.search(r"BRA.*0x([0-9a-f]+)", text):
        heapq.heappush(frontier, (length + 1, int(target[1], 16) // 16, loads))
    if not re.match(r"EXIT|BRA 0x", text):
        heapq.heappush(frontier, (length + 1, index + 1, loads))

cost = length / (rows * lanes)
print(f"{length} instructions for {rows} rows: {cost:.1f} an element")
sys.exit(cost > most)
