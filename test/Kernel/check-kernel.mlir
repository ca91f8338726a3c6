// RUN: ccv-opt %s --pass-pipeline='builtin.module(func.func(ccv-check-kernel))' --verify-diagnostics

func.func @slow(%x: f32) attributes {ccv.kernel} {
  // expected-error @below {{allocates on the heap in a tuned kernel}}
  %buffer = memref.alloc() : memref<4xf32>
  // expected-error @below {{would call the math library}}
  %exp = math.exp %x : f32
  // expected-error @below {{would call the soft-float library}}
  %narrow = arith.truncf %x : f32 to bf16
  // expected-error @below {{would become a scalar loop}}
  linalg.fill ins(%x : f32) outs(%buffer : memref<4xf32>)
  // expected-error @below {{is a call}}
  func.call @not_a_kernel(%x) : (f32) -> ()
  return
}

func.func @not_a_kernel(%x: f32) {
  %exp = math.exp %x : f32
  return
}
