find_package(GTest REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cc)
add_executable(headrace_tests ${test_sources})
target_include_directories(headrace_tests PRIVATE ${PROJECT_SOURCE_DIR})
# Optimising the tests would take longer than running them.
target_compile_options(headrace_tests PRIVATE -O0)
target_link_libraries(headrace_tests PRIVATE headrace_engine headrace_typed_ops GTest::gtest_main)
add_test(NAME headrace_tests COMMAND headrace_tests)
