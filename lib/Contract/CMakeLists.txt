ccv_add_library(CCVContract NO_MLIR
  Constraints.cpp
  Signature.cpp)
