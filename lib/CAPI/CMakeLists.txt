add_library(ccv SHARED Engine.cpp)
set_target_properties(ccv PROPERTIES EXPORT_NAME C)
ccv_export_c_only(ccv)
# A bundle is linked in tools/, once their libraries exist.
if(NOT CCV_BUNDLE)
  target_link_libraries(ccv PRIVATE CCVEngine)
endif()
