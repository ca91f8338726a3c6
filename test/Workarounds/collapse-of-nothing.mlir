// Upstream bufferizes a group of a static 0 and a dynamic size to an op that its own
// verifier refuses. Once this fails, `collapse` in lib/Emit/Reshapes.cpp can always
// emit `tensor.collapse_shape`.
// RUN: mlir-opt %s --one-shot-bufferize --verify-diagnostics

func.func @no_tokens(%x: tensor<?x0xf32>) -> tensor<?xf32> {
  // expected-error @below {{'memref.collapse_shape' op collapsed dim (0) must be dynamic}}
  %y = tensor.collapse_shape %x [[0, 1]] : tensor<?x0xf32> into tensor<?xf32>
  return %y : tensor<?xf32>
}
