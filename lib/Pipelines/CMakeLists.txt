ccv_add_library(CCVPipelines
  CPUPipelines.cpp
  CUDAPipelines.cpp
  IREE/Call.cpp
  IREE/ConvertToIREE.cpp
  IREE/Ops.cpp
  RegisterDialects.cpp
  RegisterPasses.cpp
  LINK CCVDialectTransforms CCVLinalgToCCV CCVOnnxToCCV CCVProgram CCVToLinalg
    CCVWorkarounds)
