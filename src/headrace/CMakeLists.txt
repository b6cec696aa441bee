set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

file(GLOB schemas CONFIGURE_DEPENDS formats/proto/*.proto)
foreach(schema ${schemas})
  cmake_path(GET schema STEM name)
  set(stem ${generated}/headrace/formats/proto/${name})
  add_custom_command(OUTPUT ${stem}.pb.cc ${stem}.pb.h DEPENDS ${schema}
    COMMAND protobuf::protoc --cpp_out=${generated} -I${PROJECT_SOURCE_DIR}/src -I${Protobuf_INCLUDE_DIR} ${schema})
  list(APPEND schema_sources ${stem}.pb.cc)
endforeach()
set_source_files_properties(${schema_sources} PROPERTIES COMPILE_OPTIONS -w)

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS *.cc)
list(FILTER engine_sources EXCLUDE REGEX "/headrace/cli/")
headrace_write_tables(${generated}/tables.cc "${engine_sources}")
file(GLOB_RECURSE simd_sources CONFIGURE_DEPENDS simd/*.cc)
set_source_files_properties(${simd_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
# A Fourier transform is all complex products, each of which would otherwise test whether it has to rescue an infinity.
set_source_files_properties(linear/fourier.cc PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range>)

# The command and the tests link these objects directly, which spares them loading a library and reaches what is hidden.
add_library(headrace_engine OBJECT ${engine_sources} ${schema_sources} ${generated}/tables.cc)
target_include_directories(headrace_engine PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_include_directories(headrace_engine SYSTEM PUBLIC ${generated})
target_link_libraries(headrace_engine PUBLIC headrace_dependencies)

add_library(headrace SHARED)
target_link_libraries(headrace PRIVATE headrace_engine)
target_include_directories(headrace INTERFACE ${PROJECT_SOURCE_DIR}/src)
# The pool's threads never end, so the library must stay mapped after dlclose().
target_link_options(headrace PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/c_api/exports.map
  LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
if(NOT HEADRACE_SANITIZE)
  target_link_options(headrace PRIVATE LINKER:--no-undefined)
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(headrace_cli ${cli_sources})
set_target_properties(headrace_cli PROPERTIES OUTPUT_NAME headrace)
target_compile_definitions(headrace_cli PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(headrace_cli PRIVATE headrace_engine)
