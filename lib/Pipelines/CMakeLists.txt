ccv_add_library(CCVPipelines
  CPUPipelines.cpp
  CUDAPipelines.cpp
  IREE/ConvertToIREE.cpp
  IREE/Dispatch.cpp
  IREE/Ops.cpp
  RegisterDialects.cpp
  RegisterPasses.cpp
  LINK CCVDialectTransforms CCVLinalgToCCV CCVOnnxToCCV CCVProgram CCVToLinalg
    CCVWorkarounds)
