# The benchmarks of the C interface, which play the example's game. `scripts/bench` runs them.
cmake_minimum_required(VERSION 3.18)
project(vk_precompile_benchmarks C)

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)

add_subdirectory(../../../examples/c ${CMAKE_BINARY_DIR}/examples)

foreach(bench bench bench_start)
    add_executable(${bench} ${bench}.c)
    target_link_libraries(${bench} game)
endforeach()
