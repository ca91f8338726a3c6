ccv_add_library(CCVPipelines
  CPUPipelines.cpp
  CUDAPipelines.cpp
  RegisterDialects.cpp
  RegisterPasses.cpp
  LINK CCVCodegenCPU CCVCodegenCUDA CCVDialectTransforms CCVLinalgToCCV
    CCVOnnxToCCV CCVToLinalg)
