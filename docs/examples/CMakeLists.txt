cmake_minimum_required(VERSION 3.20)
project(examples LANGUAGES C CXX)

find_package(ccv 0.1 REQUIRED)

add_executable(compiler compiler.cpp)
target_link_libraries(compiler PRIVATE ccv::Pipelines MLIRExecutionEngineShared)

add_executable(engine engine.c)
target_link_libraries(engine PRIVATE ccv::C)

add_executable(passes passes.c)
target_link_libraries(passes PRIVATE ccv::MLIRCAPI)
