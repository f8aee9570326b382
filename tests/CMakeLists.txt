# The cases are compiled once, and linked both with the real back end and with the emulator.
file(GLOB case_sources CONFIGURE_DEPENDS */*_test.cpp)
list(FILTER case_sources EXCLUDE REGEX "/simt/[^/]*$")
add_library(ws_test_cases OBJECT ${case_sources} support/main.cpp support/models.cpp support/tensors.cpp)
target_compile_definitions(ws_test_cases PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_compile_options(ws_test_cases PRIVATE -O1)
target_link_libraries(ws_test_cases PUBLIC ws_api)
# An object library brings its objects only to a target that links it directly.
target_sources(ws_test_cases INTERFACE $<TARGET_OBJECTS:ws_api>)

add_executable(warpsight-tests)
target_link_libraries(warpsight-tests PRIVATE ws_test_cases ws_backend)
if(WARPSIGHT_CUDA)
  target_sources(warpsight-tests PRIVATE kernels/probes_test.cu)
endif()

add_test(NAME cpu COMMAND warpsight-tests --device=cpu)
add_test(NAME cpu-avx2 COMMAND warpsight-tests --device=cpu --cpu-target=avx2)
add_test(NAME cpu-portable COMMAND warpsight-tests --device=cpu --cpu-target=portable)
add_test(NAME gpu COMMAND warpsight-tests --device=cuda)
# These take gigabytes, and run under `make test SLOW=1`.
add_test(NAME slow CONFIGURATIONS slow COMMAND warpsight-tests --device=auto --no-skip --test-suite=slow)
add_test(NAME library COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/api/check_library.sh $<TARGET_FILE:warpsight>
                              ${PROJECT_SOURCE_DIR}/api/warpsight.h)
set_tests_properties(cpu-avx2 cpu-portable gpu PROPERTIES SKIP_RETURN_CODE 77)

if(WARPSIGHT_EMULATOR)
  add_subdirectory(simt)
  target_sources(warpsight-simt-tests PRIVATE runtime/replay_simt.cpp)
endif()
