cmake_minimum_required(VERSION 3.25)
project(headrace VERSION 0.0.1 LANGUAGES CXX)

option(HEADRACE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(HEADRACE_WERROR "Treat warnings as errors" OFF)
set(HEADRACE_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/options.cmake)
include(cmake/dependencies.cmake)
include(cmake/tables.cmake)
add_subdirectory(src/headrace)
if(HEADRACE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
