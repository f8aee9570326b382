# The converter checks each node with the library's own layers, on the CPU. So it links them, without the CUDA kernels.
find_package(Protobuf REQUIRED)
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
file(GLOB stand_ins CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/*/no_cuda.cpp)
add_library(ws_convert OBJECT ${sources} ${stand_ins})
target_compile_options(ws_convert PRIVATE -O1)  # It compiles much faster, and the time goes into the layers anyway.
set_source_files_properties(onnx_file.cpp PROPERTIES COMPILE_DEFINITIONS "ONNX_ML;ONNX_NAMESPACE=onnx")
target_link_libraries(ws_convert PUBLIC ws_layers ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
