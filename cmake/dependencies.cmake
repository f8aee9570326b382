# Defines ws_dependencies, which is what the library proper needs. Headers come from the compiler's own search path.
add_library(ws_dependencies INTERFACE)

find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
target_link_libraries(ws_dependencies INTERFACE Threads::Threads)

if(WARPSIGHT_KIT)
  # Headers alone: fmt and xxHash are compiled in, and Highway targets just the machine that builds. GCC 12 warns
  # about its own AVX-512 intrinsics there.
  include_directories(SYSTEM ${WARPSIGHT_KIT}/include)
  target_compile_definitions(ws_dependencies INTERFACE FMT_HEADER_ONLY XXH_INLINE_ALL HWY_COMPILE_ONLY_STATIC)
  target_compile_options(ws_dependencies INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-march=native;-Wno-uninitialized;-Wno-maybe-uninitialized>")
else()
  find_package(fmt REQUIRED)
  find_package(nlohmann_json REQUIRED)
  find_package(Eigen3 REQUIRED)
  find_library(HWY_LIBRARY hwy REQUIRED)
  find_library(XXHASH_LIBRARY xxhash REQUIRED)
  target_link_libraries(ws_dependencies INTERFACE fmt::fmt nlohmann_json::nlohmann_json Eigen3::Eigen ${HWY_LIBRARY}
                                                  ${XXHASH_LIBRARY})
  # SSE-only CPUs use the portable target. SVE vectors have no size, so they cannot fill a register tile.
  target_compile_definitions(ws_dependencies INTERFACE
    "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
endif()

if(WARPSIGHT_CUDA)
  find_package(CUDAToolkit REQUIRED)
endif()
