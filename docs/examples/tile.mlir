// Tiles each convolution by single channels, and fuses its producers.
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %root = transform.apply_registered_pass "convert-elementwise-to-linalg"
        to %module : (!transform.any_op) -> !transform.any_op
    %conv = transform.structured.match ops{["ccv.varlen_causal_conv"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.fuse %conv tile_sizes [0, 1]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
