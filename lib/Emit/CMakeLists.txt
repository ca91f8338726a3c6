ccv_add_library(CCVEmit
  Arithmetic.cpp
  Batch.cpp
  Constants.cpp
  Effects.cpp
  Fused.cpp
  Index.cpp
  Outline.cpp
  Reshapes.cpp
  RuleChecks.cpp
  SlotMap.cpp
  Tiles.cpp
  LINK CCVDialect)
