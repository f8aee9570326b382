find_library(BOOST_CONTEXT_LIBRARY boost_context REQUIRED)

# The emulator's own loops are not instrumented: they check each access themselves, and are most of the run time.
add_library(ws_simt STATIC hopper.cpp runtime.cpp scheduler.cpp sort.cpp tensor_map.cpp warp_operations.cpp)
target_include_directories(ws_simt BEFORE PUBLIC include)
target_link_libraries(ws_simt PUBLIC ws_kernels PRIVATE ${BOOST_CONTEXT_LIBRARY})

# The library's own kernel and launch sources, as host C++.
file(GLOB kernel_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/*/*_cuda.cu)
set(emulated_sources ${kernel_sources} faults_test.cu hopper_faults_test.cu ../kernels/probes_test.cu)
set_source_files_properties(${emulated_sources} PROPERTIES LANGUAGE CXX)
add_executable(warpsight-simt-tests ${emulated_sources} cudnn_test.cpp device_test.cpp)
target_include_directories(warpsight-simt-tests BEFORE PRIVATE include)
set(sanitizers -fsanitize=address,alignment,bounds,signed-integer-overflow -fno-sanitize-recover=all)
# Stack instrumentation does not know about fibers.
target_compile_options(warpsight-simt-tests PRIVATE -O1 -g1 ${sanitizers} -fno-strict-aliasing
  $<IF:$<CXX_COMPILER_ID:GNU>,--param=asan-stack=0,-mllvm=-asan-stack=0>)
target_link_options(warpsight-simt-tests PRIVATE ${sanitizers})
target_link_libraries(warpsight-simt-tests PRIVATE ws_test_cases ws_simt)

add_test(NAME emulator COMMAND warpsight-simt-tests --device=cuda)
add_test(NAME emulator-catches-stray-read
         COMMAND warpsight-simt-tests --device=cuda --no-skip "--test-case=a plain read out of bounds")
set_tests_properties(emulator-catches-stray-read PROPERTIES PASS_REGULAR_EXPRESSION "heap-buffer-overflow.*read_beyond")
