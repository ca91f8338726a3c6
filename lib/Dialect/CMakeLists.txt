ccv_add_library(CCVDialect
  IR/CCVDialect.cpp
  IR/CCVInterfaces.cpp
  IR/CCVOps.cpp
  LINK CCVContract)

ccv_add_library(CCVDialectTransforms
  Transforms/BufferizableOpInterfaceImpl.cpp
  LINK CCVDialect)
