// Upstream's verifier refuses an empty slice at a static end, though it reads nothing.
// Once this fails, `loadExcerpt` in lib/Conversion/CCVToLinalg/Loops.cpp needs no
// special case for no old samples.
// RUN: mlir-opt %s --verify-diagnostics

func.func @at_the_end(%x: tensor<4xf32>) -> tensor<0xf32> {
  // expected-error @below {{offset 0 is out-of-bounds: 4 >= 4}}
  %y = tensor.extract_slice %x[4] [0] [1] : tensor<4xf32> to tensor<0xf32>
  return %y : tensor<0xf32>
}
