ccv_add_library(CCVSupport
  Errors.cpp
  TuningFile.cpp
  LINK CCVContract)
