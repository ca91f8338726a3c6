ccv_add_library(CCVPipelines
  CPUPipelines.cpp
  CUDAPipelines.cpp
  Registration.cpp
  LINK CCVCodegenCPU CCVCodegenCUDA CCVDialectTransforms)
