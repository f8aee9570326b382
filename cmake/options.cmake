set(cuda_default OFF)
if(CMAKE_CUDA_COMPILER)
  set(cuda_default ON)
endif()

option(WARPSIGHT_CUDA "Build the CUDA back end" ${cuda_default})
option(WARPSIGHT_IMAGE_FILES "Decode image files (stb_image, libexif)" ON)
option(WARPSIGHT_CLI "Build the warpsight command" ${PROJECT_IS_TOP_LEVEL})
option(WARPSIGHT_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(WARPSIGHT_EMULATOR "Also test the CUDA kernels in the host emulator" ON)
option(WARPSIGHT_BENCH "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(WARPSIGHT_STRICT "Make compiler warnings and register spills errors" OFF)
set(WARPSIGHT_KIT "" CACHE PATH "Take every dependency from this folder of headers, made by `make gpu-kit`")
# sm_80 code also runs on sm_86 and sm_89; newer cards compile the PTX.
set(WARPSIGHT_CUDA_ARCHITECTURES "80-real;90a-real;80-virtual" CACHE STRING "As CMake's CUDA_ARCHITECTURES")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
