"""Reads `cuobjdump -sass`, and prints what a whole band of a gradient costs.

That is the shortest way around the loop through the longest run of vector stores with
no branch between them. It must make a band's loads, and so skips none of its work.
"""

import heapq
import re
import sys

elements, wanted, most = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
code = re.findall(r"/\*[0-9a-f]{4,}\*/\s+([^;]+);", sys.stdin.read())

longest, end, stores = 0, None, 0
for index, text in enumerate(code):
    stores += bool(re.match(r"STG\.E\.(64|128)", text))
    if re.search("BRA|EXIT", text):
        if stores > longest:
            longest, end = stores, index
        stores = 0

frontier, seen = [(0, end, 0)], set()
while True:
    length, index, loads = heapq.heappop(frontier)
    if index == end and loads == wanted:
        break
    if (index, loads) in seen or index == len(code):
        continue
    seen.add((index, loads))
    text = code[index]
    loads = min(loads + bool(re.search(r"LDG\.E\.(64|128)", text)), wanted)
    if target := re.search(r"BRA.*0x([0-9a-f]+)", text):
        heapq.heappush(frontier, (length + 1, int(target[1], 16) // 16, loads))
    if not re.match(r"EXIT|BRA 0x", text):
        heapq.heappush(frontier, (length + 1, index + 1, loads))

print(f"{length} instructions for a band: {length / elements:.1f} an element")
sys.exit(length / elements > most)
