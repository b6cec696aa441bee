# scripts/packages.txt names the Debian package of each.
add_library(headrace_dependencies INTERFACE)

find_package(Threads REQUIRED)
find_package(Protobuf REQUIRED)
find_package(absl REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
target_link_libraries(headrace_dependencies INTERFACE
  Threads::Threads protobuf::libprotobuf Eigen3::Eigen
  absl::flat_hash_map absl::inlined_vector absl::strings absl::str_format)

# A library that has no CMake package on Debian. With no NAME, only its headers are used.
function(headrace_use header)
  string(MAKE_C_IDENTIFIER "HEADRACE_${header}" id)
  find_path(${id}_INCLUDE ${header} REQUIRED)
  target_include_directories(headrace_dependencies SYSTEM INTERFACE ${${id}_INCLUDE})
  foreach(name ${ARGN})
    find_library(HEADRACE_${name}_LIBRARY ${name} REQUIRED)
    target_link_libraries(headrace_dependencies INTERFACE ${HEADRACE_${name}_LIBRARY})
  endforeach()
endfunction()

headrace_use(CLI/CLI.hpp)
headrace_use(farmhash.h farmhash)
headrace_use(fast_float/fast_float.h)
headrace_use(gif_lib.h gif)
headrace_use(hwy/highway.h)
headrace_use(isa-l/igzip_lib.h isal)
headrace_use(jpeglib.h jpeg)
headrace_use(kissfft/kissfft.hh)
headrace_use(nlohmann/json.hpp)
headrace_use(png.h png)
headrace_use(re2/re2.h re2)
headrace_use(snappy.h snappy)
headrace_use(unicode/uchar.h icuuc)
headrace_use(zlib.h z)
headrace_use(zstd.h zstd)
