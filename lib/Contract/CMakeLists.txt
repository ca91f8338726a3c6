ccv_add_library(CCVContract NO_MLIR
  Constraints.cpp
  DeviceKernel.cpp
  Signature.cpp
  Status.cpp)
