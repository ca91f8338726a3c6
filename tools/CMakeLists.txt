add_subdirectory(ccv-opt)
add_subdirectory(ccv-run)
