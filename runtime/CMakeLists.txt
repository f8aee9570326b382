# Apart, because the command also writes its files through it.
add_library(ws_files STATIC file.cpp)
target_link_libraries(ws_files PUBLIC ws_dependencies)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/file.cpp)
add_library(ws_runtime STATIC ${sources})
target_link_libraries(ws_runtime PUBLIC ws_kernels ws_files)
