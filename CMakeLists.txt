cmake_minimum_required(VERSION 3.20)
if(SKBUILD)
  include(cmake/QuickTools.cmake)
endif()
project(ccv VERSION 0.3.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Under add_subdirectory, the build type and the tests are the host's business.
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)
if(is_top_level)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
endif()

option(CCV_INCLUDE_TESTS "Generate the test targets" ${is_top_level})
option(CCV_BUNDLE
  "Link the tools and all of LLVM into libccv, and install nothing for C++" OFF)
set(CCV_SYSROOT "" CACHE PATH "Old system libraries to link a bundle against")
set(ONNXRUNTIME_ROOT "" CACHE PATH "Where the headers of ONNX Runtime 1.24 or later are")

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR
    "ccv needs MLIR 22, but ${MLIR_DIR} holds ${LLVM_PACKAGE_VERSION}. "
    "Set MLIR_DIR to the folder of MLIR 22's MLIRConfig.cmake.")
endif()
find_package(nlohmann_json 3.11 REQUIRED)
find_package(Threads REQUIRED)

list(APPEND CMAKE_MODULE_PATH
  ${PROJECT_SOURCE_DIR}/cmake ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include(AddCCV)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)
if(CCV_BUNDLE)
  # With a RUNPATH, a conda Python would load the system's C++ library for ccv,
  # and its PyTorch would then find that one too old.
  add_link_options(-Wl,--disable-new-dtags)
else()
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()

include_directories(${PROJECT_SOURCE_DIR}/include)
# Generated code counts as a system header, so that only ours is linted.
include_directories(SYSTEM
  ${PROJECT_BINARY_DIR}/include ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
add_compile_definitions(CCV_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wno-unused-parameter
  -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
if(NOT LLVM_ENABLE_RTTI)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)
endif()
if(CCV_SYSROOT)
  include(Sysroot)
endif()
if(SKBUILD AND NOT ONNXRUNTIME_ROOT)
  include(FetchOnnxRuntime)
endif()
include(PrecompiledHeaders)

add_subdirectory(include/ccv)
add_subdirectory(lib)
add_subdirectory(tools)
include(InstallCCV)
if(SKBUILD)
  add_subdirectory(python)
endif()
if(CCV_INCLUDE_TESTS AND NOT CCV_BUNDLE)
  add_subdirectory(test)
endif()
