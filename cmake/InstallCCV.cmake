# Installs the libraries and headers, and the package for find_package(ccv).
include(CMakePackageConfigHelpers)

set(package_folder lib/cmake/ccv)
set(destinations
  LIBRARY DESTINATION lib ARCHIVE DESTINATION lib INCLUDES DESTINATION include)

install(TARGETS ccv ccv_runtime EXPORT ccvCTargets ${destinations})
install(EXPORT ccvCTargets NAMESPACE ccv:: DESTINATION ${package_folder})
install(DIRECTORY include/ccv-c DESTINATION include PATTERN Dialect.h EXCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/ccv DESTINATION lib)

if(NOT CCV_BUNDLE)
  get_property(layers GLOBAL PROPERTY CCV_LAYERS)
  install(TARGETS ${layers} EXPORT ccvCompilerTargets ${destinations})
  install(EXPORT ccvCompilerTargets NAMESPACE ccv::
    DESTINATION ${package_folder})
  install(FILES include/ccv-c/Dialect.h DESTINATION include/ccv-c)
  install(DIRECTORY include/ccv ${PROJECT_BINARY_DIR}/include/ccv
    DESTINATION include
    FILES_MATCHING REGEX "\\.(def|h|inc|td)$" PATTERN CMakeFiles EXCLUDE)
endif()

configure_package_config_file(cmake/ccvConfig.cmake.in ccvConfig.cmake
  INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(ccvConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/ccvConfig.cmake
  ${PROJECT_BINARY_DIR}/ccvConfigVersion.cmake DESTINATION ${package_folder})

function(ccv_install_pkg_config pc_name pc_libraries pc_description)
  configure_file(cmake/ccv.pc.in ${pc_name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${pc_name}.pc DESTINATION lib/pkgconfig)
endfunction()
ccv_install_pkg_config(ccv "-lccv" "The C API, which compiles kernels at run time")
ccv_install_pkg_config(ccv-runtime "-lccv_runtime -lm"
  "What the objects of ccv-compile need")
