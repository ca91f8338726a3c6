# The module that the wheel adds to libccv. It calls the C API, and takes only the
# loader of the CUDA driver and the advice on pages from the runtime.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# With nanobind's back end in a package of its own, one module serves every
# Python that has the stable ABI.
if(SKBUILD_SABI_VERSION)
  # With a hyphen, as by default, the second name is a macro that clang-tidy refuses.
  set(back_end BACKEND_MODULE nanobind_backend BACKEND_PYPI nanobind_backend)
endif()
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS ${back_end}
  native/Array.cpp
  native/DLPack.cpp
  native/Engines.cpp
  native/Foreign.cpp
  native/GPU.cpp
  native/Integers.cpp
  native/Libraries.cpp
  native/Module.cpp
  native/NumPy.cpp
  native/Op.cpp
  native/Torch.cpp
  native/TorchShims.cpp
  native/Tune.cpp)
target_link_libraries(_native PRIVATE ccv CCVRuntime Python::NumPy ${CMAKE_DL_LIBS})
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/lib)
install(TARGETS _native LIBRARY DESTINATION .)
