ccv_tablegen(Dialect/IR/CCVOps.td
  CCVDialect.h.inc -gen-dialect-decls
  CCVDialect.cpp.inc -gen-dialect-defs
  CCVOps.h.inc -gen-op-decls
  CCVOps.cpp.inc -gen-op-defs)
ccv_tablegen(Dialect/IR/CCVInterfaces.td
  CCVInterfaces.h.inc -gen-op-interface-decls
  CCVInterfaces.cpp.inc -gen-op-interface-defs)
ccv_tablegen(Dialect/IR/CCVAttrs.td
  CCVAttrs.h.inc -gen-attrdef-decls
  CCVAttrs.cpp.inc -gen-attrdef-defs)
ccv_tablegen(Conversion/OnnxToCCV/Passes.td
  Passes.h.inc "-gen-pass-decls -name OnnxToCCV")
ccv_tablegen(Conversion/LinalgToCCV/Passes.td
  Passes.h.inc "-gen-pass-decls -name LinalgToCCV")
ccv_tablegen(Conversion/CCVToLinalg/Passes.td
  Passes.h.inc "-gen-pass-decls -name CCVToLinalg")
ccv_tablegen(Pipelines/IREE.td
  IREE.h.inc "-gen-pass-decls -name IREE")
ccv_tablegen(Kernel/Passes.td
  Passes.h.inc "-gen-pass-decls -name Kernel")
ccv_tablegen(Kernel/CPU/Passes.td
  Passes.h.inc "-gen-pass-decls -name CPUKernel")
ccv_tablegen(Kernel/CUDA/Passes.td
  Passes.h.inc "-gen-pass-decls -name CUDAKernel")
ccv_tablegen(Program/Passes.td
  Passes.h.inc "-gen-pass-decls -name Program")
ccv_tablegen(Workarounds/Passes.td
  Passes.h.inc "-gen-pass-decls -name Workaround")
add_public_tablegen_target(CCVIncGen)
