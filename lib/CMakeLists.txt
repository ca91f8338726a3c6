# One target a layer. A layer depends only on those before it.
add_subdirectory(Contract)
add_subdirectory(Dialect)
add_subdirectory(Conversion)
add_subdirectory(Codegen)
add_subdirectory(Pipelines)
add_subdirectory(Runtime)
add_subdirectory(Engine)
add_subdirectory(CAPI)
