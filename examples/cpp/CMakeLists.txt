# These link the shared library as a user's program would, and so see only what it exports.
file(GLOB examples CONFIGURE_DEPENDS *.cc)
foreach(example ${examples})
  cmake_path(GET example STEM name)
  add_executable(example_${name} ${example})
  target_compile_options(example_${name} PRIVATE -O0)
  target_link_libraries(example_${name} PRIVATE headrace)
endforeach()
