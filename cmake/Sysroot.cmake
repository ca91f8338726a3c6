# Links everything against the old libraries that `make wheel` installs in
# CCV_SYSROOT. Nothing is compiled differently, so ccache still shares every
# object with a build of the checkout.
set(sysroot ${CCV_SYSROOT}/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu/sysroot)
if(NOT EXISTS ${sysroot} OR NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "CCV_SYSROOT needs Clang, and the folder ${sysroot}.")
endif()

execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a
  OUTPUT_VARIABLE new_libstdcxx OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
get_filename_component(gcc_folder ${new_libstdcxx} DIRECTORY)
add_link_options(-fuse-ld=lld -pthread --sysroot=${sysroot}
  --gcc-install-dir=${gcc_folder} -L${CCV_SYSROOT}/lib)

# Folding equal functions and strings keeps the wheel under 50 MiB.
add_link_options(-Wl,--icf=safe,-O2)

# Only Python's module takes names from its host.
add_link_options(
  $<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:NAME>,_native>>:-Wl,-z,defs>)

# The C++ library stays shared, because exceptions pass between the module and
# nanobind's back end. The compiler's archive adds the few functions that
# the old one lacks. lld takes each name from the first that has it.
set(CMAKE_CXX_STANDARD_LIBRARIES "-lstdc++ \"${new_libstdcxx}\"")

add_library(CCVBackports STATIC lib/Backports/Glibc.cpp)
link_libraries($<BUILD_INTERFACE:CCVBackports>)

# The host process must neither see these copies nor replace them.
add_link_options(-Wl,--exclude-libs=libstdc++.a:libCCVBackports.a)

# manylinux promises zlib, but not zstd.
set(CCV_ZSTD_LIBRARY ${CCV_SYSROOT}/lib/libzstd.a)
