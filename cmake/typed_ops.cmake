# headrace/ops.h has a class for each op. A program that links the engine writes it, so it follows the registry by itself.
add_executable(headrace_write_typed_ops ${PROJECT_SOURCE_DIR}/tools/write_typed_ops.cc)
target_link_libraries(headrace_write_typed_ops PRIVATE headrace_engine)

set(typed_ops_header ${PROJECT_BINARY_DIR}/include/headrace/ops.h)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/headrace)
add_custom_command(OUTPUT ${typed_ops_header} DEPENDS headrace_write_typed_ops
  COMMAND headrace_write_typed_ops ${typed_ops_header})

# Whatever includes the header links this. The library itself does not wait for it.
add_library(headrace_typed_ops INTERFACE ${typed_ops_header})
target_include_directories(headrace_typed_ops INTERFACE ${PROJECT_BINARY_DIR}/include)
target_link_libraries(headrace INTERFACE headrace_typed_ops)
target_compile_features(headrace INTERFACE cxx_std_20)
