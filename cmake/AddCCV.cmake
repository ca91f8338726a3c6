# Links `target` to MLIR and LLVM: to the shared libraries where they exist,
# because those link in a fraction of a second, and else to the archives.
function(ccv_link_mlir target)
  if(TARGET MLIR AND TARGET LLVM)
    target_link_libraries(${target} PUBLIC MLIR LLVM)
    return()
  endif()
  llvm_map_components_to_libnames(llvm_libraries
    ${LLVM_TARGETS_TO_BUILD} Option OrcJIT Passes)
  target_link_libraries(${target} PUBLIC
    MLIRRegisterAllDialects MLIRRegisterAllExtensions MLIRRegisterAllPasses
    MLIROptLib MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation
    ${llvm_libraries})
endfunction()

# ccv_add_library(name source... [NO_MLIR] [LINK library...])
#
# Adds one layer. A NO_MLIR layer needs neither MLIR nor LLVM at run time.
function(ccv_add_library name)
  cmake_parse_arguments(ARG "NO_MLIR" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  set_property(GLOBAL APPEND PROPERTY CCV_LAYERS ${name})
  if(NOT ARG_NO_MLIR)
    add_dependencies(${name} CCVIncGen)
    ccv_link_mlir(${name})
  endif()
endfunction()

# ccv_tablegen(dir/File.td output "flags" [output "flags"]...)
#
# Generates each output beside where the .td file would be in the build tree.
macro(ccv_tablegen definitions)
  set(LLVM_TARGET_DEFINITIONS ${definitions})
  get_filename_component(folder ${definitions} DIRECTORY)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  set(pairs ${ARGN})
  while(pairs)
    list(POP_FRONT pairs output flags)
    separate_arguments(flags)
    mlir_tablegen(${folder}/${output} ${flags})
  endwhile()
endmacro()
