"""Prints so many layers, which each update their slice of one stack of states."""

import sys

count = int(sys.argv[1])
print(f"""!x = tensor<?x64xf32>
!w = tensor<64x1x4xf32>
!s = tensor<1x64x3xf32>
!all = tensor<{count}x64x3xf32>
func.func private @f(%h0: !x, %n: index, %w: !w, %a0: !all) -> (!x, !all) {{""")
for i in range(count):
    where = f"%a{i}[{i}, 0, 0] [1, 64, 3] [1, 1, 1]"
    print(f"""%s{i} = tensor.extract_slice {where} : !all to !s
    %e{i} = tensor.empty(%n) : !x
    %y{i}, %f{i} = ccv.varlen_causal_conv input(%h{i} : !x) weight(%w : !w)
        initial_state(%s{i} : !s) output(%e{i} : !x) final_state(%s{i} : !s)
    %h{i + 1} = arith.addf %y{i}, %h{i} : !x
    %a{i + 1} = tensor.insert_slice %f{i} into {where} : !s into !all""")
print(f"return %h{count}, %a{count} : !x, !all }}")
