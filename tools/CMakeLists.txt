add_library(CCVToolSupport STATIC
  Support/CommandLine.cpp
  Support/Draft.cpp
  Support/Files.cpp
  Support/Nesting.cpp
  Support/SourceFile.cpp)
target_include_directories(CCVToolSupport PUBLIC .)
target_link_libraries(CCVToolSupport PUBLIC CCVPipelines)
ccv_use_precompiled(CCVToolSupport MLIR)

add_subdirectory(ccv-compile)
add_subdirectory(ccv-opt)
add_subdirectory(ccv-run)

if(CCV_BUNDLE)
  ccv_link_standalone(ccv CCVFixtures CCVToolSupport)
elseif(TARGET MLIR AND TARGET LLVM)
  # A plugin must share its MLIR with the tool that loads it.
  add_library(CCVPlugin MODULE ccv-plugin/Plugin.cpp)
  target_link_libraries(CCVPlugin PRIVATE CCVPipelines)
  set_target_properties(CCVPlugin PROPERTIES PREFIX "")
  install(TARGETS CCVPlugin LIBRARY DESTINATION lib)
endif()
