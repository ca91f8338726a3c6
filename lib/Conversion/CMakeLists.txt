ccv_add_library(CCVToLinalg
  CCVToLinalg/Arithmetic.cpp
  CCVToLinalg/Batch.cpp
  CCVToLinalg/CCVToLinalg.cpp
  CCVToLinalg/Index.cpp
  CCVToLinalg/Tiles.cpp
  LINK CCVDialect)
