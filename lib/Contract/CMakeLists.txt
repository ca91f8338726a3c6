ccv_add_library(CCVContract NO_MLIR
  ArrayType.cpp
  Attributes.cpp
  Constraints.cpp
  DeviceKernel.cpp
  Specialization.cpp
  Status.cpp)
