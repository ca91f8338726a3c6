ccv_add_library(CCVDialect
  IR/Builders.cpp
  IR/CCVDialect.cpp
  IR/CCVInterfaces.cpp
  IR/CCVOps.cpp
  IR/Canonicalization.cpp
  IR/Regions.cpp
  IR/Upgrade.cpp
  LINK CCVSupport)

ccv_add_library(CCVDialectTransforms
  Transforms/BufferizableOpInterfaceImpl.cpp
  Transforms/RuntimeOpVerification.cpp
  Transforms/TilingInterfaceImpl.cpp
  LINK CCVEmit)
