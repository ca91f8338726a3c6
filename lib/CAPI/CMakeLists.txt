add_library(ccv SHARED Engine.cpp)
ccv_export_as(ccv C)
ccv_export_c_only(ccv)
# A bundle is linked in tools/, once their libraries exist.
if(NOT CCV_BUNDLE)
  target_link_libraries(ccv PRIVATE CCVEngine)

  ccv_add_library(CCVMLIRCAPI Dialect.cpp LINK CCVPipelines)
  # Beside a shared MLIR, upstream's target would bring a second one.
  if(TARGET MLIR)
    target_link_libraries(CCVMLIRCAPI INTERFACE $<TARGET_FILE:MLIRCAPIIR>)
  else()
    target_link_libraries(CCVMLIRCAPI INTERFACE MLIRCAPIIR)
  endif()
endif()
