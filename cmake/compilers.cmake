set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
include_directories(${PROJECT_SOURCE_DIR})

# Aggregates are often initialised in part, by design.
set(host_flags -Wall -Wextra -Wpedantic -Wno-missing-field-initializers -Wno-unknown-pragmas -fno-math-errno)
# fmt 9 turns constexpr off under nvcc, and then fails to compile as C++20.
set(cuda_flags -DFMT_USE_CONSTEXPR=1)
if(WARPSIGHT_STRICT)
  list(APPEND host_flags -Werror)
  list(APPEND cuda_flags -Werror=all-warnings -Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${host_flags}>" "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")

if(WARPSIGHT_CUDA)
  set(CMAKE_CUDA_ARCHITECTURES ${WARPSIGHT_CUDA_ARCHITECTURES})
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)  # Linked by name, so that programs on the emulator do not get it.
  enable_language(CUDA)
  # CMake knows this flag from 3.25.2, and Debian 12 has 3.25.1.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
