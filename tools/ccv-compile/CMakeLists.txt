foreach(name Function Types)
  set(header ${PROJECT_SOURCE_DIR}/include/ccv-c/${name}.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} text)
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"text(@text@)text\"\n" @ONLY)
endforeach()

ccv_add_tool(ccv-compile ccvCompileMain
  Flags.cpp
  KernelFlags.cpp
  WriteOutputs.cpp
  ccv-compile.cpp
  LINK CCVEngine)
