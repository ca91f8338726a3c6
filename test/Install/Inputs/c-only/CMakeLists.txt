cmake_minimum_required(VERSION 3.20)
project(c-only LANGUAGES C)

find_package(ccv REQUIRED COMPONENTS C)
add_executable(engine ${EXAMPLES}/engine.c)
target_link_libraries(engine PRIVATE ccv::C)
