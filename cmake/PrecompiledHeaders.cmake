# Most of a file's compile time goes to upstream's headers, so those are parsed
# once for each set. Ours stay out, so that an edit rebuilds only its users.

# By default CMake also names the header's source, by a path that would keep ccache
# from sharing objects between the checkout and its wheel.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE>)
endif()

# ccv_precompile(set header...)
function(ccv_precompile set)
  set(library CCVPrecompiled${set})
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${library}.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "")
  add_library(${library} OBJECT EXCLUDE_FROM_ALL ${source})
  list(TRANSFORM ARGN REPLACE "(.+)" "<\\1>" OUTPUT_VARIABLE headers)
  target_precompile_headers(${library} PRIVATE ${headers})

  # A precompiled header is large, and holds the name of its folder. So ccache
  # does not keep it, and hashes this file in its place.
  set_target_properties(${library} PROPERTIES CXX_COMPILER_LAUNCHER "")
  file(CONFIGURE
    OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${library}.dir/cmake_pch.hxx.pch.sum
    CONTENT "${LLVM_PACKAGE_VERSION} ${headers}")
endfunction()

# ccv_use_precompiled(target set)
function(ccv_use_precompiled target set)
  # GCC gains little, and refuses a header whose flags differ at all.
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    target_precompile_headers(${target} REUSE_FROM CCVPrecompiled${set})
  endif()
endfunction()

ccv_precompile(MLIR
  llvm/ADT/StringExtras.h
  llvm/IR/IRBuilder.h
  llvm/Support/FileSystem.h
  llvm/Support/FormatVariadic.h
  llvm/Target/TargetMachine.h
  mlir/Dialect/Arith/Transforms/Passes.h
  mlir/Dialect/Bufferization/IR/Bufferization.h
  mlir/Dialect/ControlFlow/IR/ControlFlowOps.h
  mlir/Dialect/Func/IR/FuncOps.h
  mlir/Dialect/GPU/IR/GPUDialect.h
  mlir/Dialect/LLVMIR/NVVMDialect.h
  mlir/Dialect/Linalg/Transforms/Transforms.h
  mlir/Dialect/Math/IR/Math.h
  mlir/Dialect/SCF/IR/SCF.h
  mlir/Pass/PassManager.h
  mlir/Transforms/Passes.h)

# For code that has no IR in it.
ccv_precompile(LLVM
  llvm/ADT/Sequence.h
  llvm/ADT/StringExtras.h
  llvm/Support/Error.h
  llvm/Support/FileSystem.h
  llvm/Support/FormatVariadic.h
  llvm/Support/MemoryBuffer.h)
