file(GLOB host_sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER host_sources EXCLUDE REGEX "/no_cuda.cpp$")
add_library(ws_kernels STATIC ${host_sources})
target_link_libraries(ws_kernels PUBLIC ws_dependencies PRIVATE OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
string(FIND "${WARPSIGHT_CUDA_ARCHITECTURES}" 90a sm90a_position)
set_source_files_properties(core/device.cpp PROPERTIES
                            COMPILE_DEFINITIONS WS_BUILDS_SM90A=$<NOT:$<EQUAL:${sm90a_position},-1>>)

# Whatever links ws_kernels adds one back end: this one, or the emulator's build of the same *_cuda.cu files.
if(WARPSIGHT_CUDA)
  file(GLOB cuda_sources CONFIGURE_DEPENDS */*.cu)
  add_library(ws_backend OBJECT ${cuda_sources})
  target_link_libraries(ws_backend PUBLIC CUDA::cudart_static)
else()
  file(GLOB stand_ins CONFIGURE_DEPENDS */no_cuda.cpp)
  add_library(ws_backend OBJECT ${stand_ins})
endif()
target_link_libraries(ws_backend PUBLIC ws_kernels)
