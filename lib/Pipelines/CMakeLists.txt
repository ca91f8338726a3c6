ccv_add_library(CCVPipelines
  CPUPipelines.cpp
  Registration.cpp
  LINK CCVCodegenCPU CCVDialectTransforms)
