# The users of pip and make pick no compiler, so take the quickest tools that are
# there. With ccache, a wheel then shares its objects with a build of the checkout.
find_program(CCV_CLANG clang-22)
find_program(CCV_CLANGXX clang++-22)
find_program(CCV_LLD ld.lld-22)
find_program(CCV_CCACHE ccache)

# Unless the user has set CXX, it holds the g++ that Python was built with.
if(CCV_CLANG AND CCV_CLANGXX AND NOT CMAKE_CXX_COMPILER
    AND "$ENV{CXX}" MATCHES "^((.*-)?g\\+\\+)?( .*)?$")
  set(CMAKE_C_COMPILER ${CCV_CLANG} CACHE FILEPATH "")
  set(CMAKE_CXX_COMPILER ${CCV_CLANGXX} CACHE FILEPATH "")
  if(CCV_LLD)
    foreach(kind EXE MODULE SHARED)
      set(CMAKE_${kind}_LINKER_FLAGS_INIT -fuse-ld=lld)
    endforeach()
  endif()
endif()
if(CCV_CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER
    env CCACHE_BASEDIR=${CMAKE_SOURCE_DIR} CCACHE_PCH_EXTSUM=1
    CCACHE_SLOPPINESS=pch_defines,time_macros ${CCV_CCACHE})
endif()
