ccv_add_library(CCVDialect
  IR/Builders.cpp
  IR/CCVDialect.cpp
  IR/CCVInterfaces.cpp
  IR/CCVOps.cpp
  IR/Canonicalization.cpp
  IR/Regions.cpp
  LINK CCVSupport)

ccv_add_library(CCVDialectUtils
  Utils/Batch.cpp
  Utils/Effects.cpp
  Utils/Fused.cpp
  Utils/Index.cpp
  Utils/Reshapes.cpp
  Utils/RuleChecks.cpp
  Utils/SlotMap.cpp
  Utils/Tiles.cpp
  LINK CCVDialect)

ccv_add_library(CCVDialectTransforms
  Transforms/BufferizableOpInterfaceImpl.cpp
  Transforms/RuntimeOpVerification.cpp
  Transforms/TilingInterfaceImpl.cpp
  LINK CCVDialectUtils)
