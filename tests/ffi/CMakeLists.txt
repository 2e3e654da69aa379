# The C interface's own tests, its examples and its benchmarks, under sanitizers. `.ci/c` runs them.
cmake_minimum_required(VERSION 3.18)
project(vk_precompile_tests C CXX)

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 11)
set(CMAKE_CXX_EXTENSIONS OFF)
# An imported target's header would count as a system header, whose warnings are hidden.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
add_compile_options(-g -Wall -Wextra -Wpedantic -Werror ${sanitizers})
add_link_options(${sanitizers})

# The benchmarks bring the examples with them.
add_subdirectory(../../crates/tools/c benchmarks)
target_sources(game INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/keep_loaded.c)

add_executable(host host.c drawing.c)
target_link_libraries(host game)
add_executable(cpp_host cpp_host.cpp)
target_link_libraries(cpp_host game)

enable_testing()
add_test(NAME minimal COMMAND minimal state)
add_test(NAME bench COMMAND bench 1000)
add_test(NAME bench_start COMMAND bench_start . 40)
add_test(NAME cpp_host COMMAND cpp_host)
set(cases setup translated callback drawing ready_get busy log crash second_start batch)
foreach(case ${cases})
    add_test(NAME ${case} COMMAND host ${case})
endforeach()

set_tests_properties(minimal bench bench_start cpp_host ${cases} PROPERTIES
    ENVIRONMENT VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
    FAIL_REGULAR_EXPRESSION "Validation Error")
