ccv_add_library(CCVOnnxToCCV
  OnnxToCCV/Constants.cpp
  OnnxToCCV/Dense.cpp
  OnnxToCCV/DenseNode.cpp
  OnnxToCCV/DenseState.cpp
  OnnxToCCV/Functions.cpp
  OnnxToCCV/Node.cpp
  OnnxToCCV/OnnxToCCV.cpp
  OnnxToCCV/OpaqueDialects.cpp
  OnnxToCCV/Torch.cpp
  OnnxToCCV/TorchVarlen.cpp
  OnnxToCCV/Varlen.cpp
  LINK CCVEmit)

ccv_add_library(CCVLinalgToCCV
  LinalgToCCV/Arrange.cpp
  LinalgToCCV/Convolution.cpp
  LinalgToCCV/Element.cpp
  LinalgToCCV/InlineHelpers.cpp
  LinalgToCCV/LinalgToCCV.cpp
  LinalgToCCV/Rewrite.cpp
  LinalgToCCV/Sequence.cpp
  LinalgToCCV/Solver.cpp
  LinalgToCCV/Sum.cpp
  LinalgToCCV/Users.cpp
  LINK CCVEmit)

ccv_add_library(CCVToLinalg
  CCVToLinalg/CCVToLinalg.cpp
  CCVToLinalg/Gather.cpp
  CCVToLinalg/Gradient.cpp
  CCVToLinalg/Loops.cpp
  LINK CCVEmit)
