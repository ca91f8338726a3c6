add_executable(ccv-opt ccv-opt.cpp)
target_link_libraries(ccv-opt PRIVATE CCVPipelines)
