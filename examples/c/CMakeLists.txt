cmake_minimum_required(VERSION 3.18)
project(vk_precompile_examples C)

set(VK_PRECOMPILE_PACKAGE vk-precompile CACHE STRING "vk-precompile or vk-precompile-static")
find_package(PkgConfig REQUIRED)
pkg_check_modules(vk_precompile REQUIRED IMPORTED_TARGET ${VK_PRECOMPILE_PACKAGE})
find_package(Vulkan REQUIRED)
find_package(Threads REQUIRED)

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)

add_library(game STATIC game.c)
target_include_directories(game PUBLIC .)
target_compile_definitions(game PRIVATE SHADERS="${CMAKE_CURRENT_SOURCE_DIR}/../../shaders/")
target_compile_definitions(game PUBLIC _POSIX_C_SOURCE=200809L)
target_link_libraries(game PUBLIC PkgConfig::vk_precompile Vulkan::Vulkan Threads::Threads)

add_executable(minimal main.c minimal.c)
target_link_libraries(minimal game)
