ccv_add_library(CCVWorkarounds
  AllowNegativeStrides.cpp
  ExpandStridedCopies.cpp
  KeepIntrinsics.cpp
  KeepProductsRounded.cpp
  KeepSmallResults.cpp
  LowerDynamicExpansions.cpp
  MoveBF16AsIntegers.cpp
  LINK CCVEmit)
