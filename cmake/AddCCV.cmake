# Links `target` to MLIR and LLVM: to the shared libraries where they exist,
# because those link in a fraction of a second, and else to the archives.
function(ccv_link_mlir target)
  if(CCV_BUNDLE)
    return()
  endif()
  if(TARGET MLIR AND TARGET LLVM)
    target_link_libraries(${target} PUBLIC MLIR LLVM)
    return()
  endif()
  llvm_map_components_to_libnames(llvm_libraries
    ${LLVM_TARGETS_TO_BUILD} Linker Option OrcJIT Passes)
  target_link_libraries(${target} PUBLIC
    MLIRRegisterAllDialects MLIRRegisterAllExtensions MLIRRegisterAllPasses
    MLIROptLib MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation
    ${llvm_libraries})
endfunction()

# ccv_link_standalone(target library...)
#
# Links `target` to those static libraries of ccv's, to all the layers and to
# LLVM's archives, so that it needs no shared MLIR or LLVM. Their imported
# targets would pull one in, so the files are named.
function(ccv_link_standalone target)
  file(GLOB llvm_archives ${LLVM_LIBRARY_DIR}/libMLIR*.a
    ${LLVM_LIBRARY_DIR}/libLLVM*.a)
  get_property(libraries GLOBAL PROPERTY CCV_LAYERS)
  list(APPEND libraries ${ARGN})
  add_dependencies(${target} ${libraries})
  list(TRANSFORM libraries REPLACE "(.+)" "$<TARGET_FILE:\\1>")
  find_library(CCV_ZSTD_LIBRARY NAMES zstd libzstd.so.1 REQUIRED)
  target_link_libraries(${target} PRIVATE
    -Wl,--start-group ${libraries} ${llvm_archives} -Wl,--end-group
    z ${CCV_ZSTD_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE -s -Wl,--gc-sections)
  # Only glibc 2.36 and later can load packed relocations.
  if(NOT CCV_SYSROOT)
    target_link_options(${target} PRIVATE -Wl,-z,pack-relative-relocs)
  endif()
endfunction()

# Calls `target` ccv::name, both for find_package and for add_subdirectory.
function(ccv_export_as target name)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  add_library(ccv::${name} ALIAS ${target})
  target_include_directories(${target} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endfunction()

# ccv_add_library(name source... [NO_MLIR] [LINK library...])
#
# Adds one layer, which users call ccv::name, less its CCV. A
# NO_MLIR layer needs neither MLIR nor LLVM at run time.
function(ccv_add_library name)
  cmake_parse_arguments(ARG "NO_MLIR" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  target_compile_features(${name} PUBLIC cxx_std_17)
  string(REGEX REPLACE "^CCV" "" export_name ${name})
  ccv_export_as(${name} ${export_name})
  set_property(GLOBAL APPEND PROPERTY CCV_LAYERS ${name})
  if(NOT ARG_NO_MLIR)
    add_dependencies(${name} CCVIncGen)
    ccv_link_mlir(${name})
    ccv_use_precompiled(${name} MLIR)
    target_include_directories(${name} SYSTEM INTERFACE
      "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include;${LLVM_INCLUDE_DIRS};${MLIR_INCLUDE_DIRS}>"
      "$<INSTALL_INTERFACE:$<TARGET_PROPERTY:ccv::MLIRHeaders,INTERFACE_INCLUDE_DIRECTORIES>>")
  endif()
endfunction()

# Makes `target` a shared library that exports only ccv's C functions. It is
# never unloaded, since the runtime's threads would outlive it.
function(ccv_export_c_only target)
  target_link_options(${target} PRIVATE -Wl,--gc-sections,-z,nodelete
    -Wl,--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  # The C interface only ever grows. A wheel cannot hold the symbolic link.
  if(NOT CCV_BUNDLE)
    set_target_properties(${target} PROPERTIES SOVERSION 0)
  endif()
endfunction()

# ccv_add_tool(name main source... LINK library...)
#
# Adds a program whose main function is called `main`, and the table of the
# Flags.td in its folder, if there is one.
function(ccv_add_tool name main)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  set(library ${name}-objects)
  add_library(${library} OBJECT ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${library} PUBLIC CCVToolSupport ${ARG_LINK})
  ccv_use_precompiled(${library} MLIR)
  target_include_directories(${library} SYSTEM PRIVATE
    ${CMAKE_CURRENT_BINARY_DIR})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/Flags.td)
    set(LLVM_TARGET_DEFINITIONS Flags.td)
    set(LLVM_TABLEGEN_EXE llvm-tblgen)
    tablegen(LLVM Flags.inc -gen-opt-parser-defs
      EXTRA_INCLUDES ${PROJECT_SOURCE_DIR}/tools)
    add_public_tablegen_target(${name}-flags)
    add_dependencies(${library} ${name}-flags)
  endif()

  add_executable(${name} ${PROJECT_SOURCE_DIR}/tools/Support/Main.cpp)
  target_compile_definitions(${name} PRIVATE CCV_TOOL_MAIN=${main})
  if(CCV_BUNDLE)
    target_sources(ccv PRIVATE $<TARGET_OBJECTS:${library}>)
    target_link_libraries(${name} PRIVATE ccv)
  else()
    target_link_libraries(${name} PRIVATE ${library})
  endif()
  install(TARGETS ${name} RUNTIME DESTINATION bin)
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
