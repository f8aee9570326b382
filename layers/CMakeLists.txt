file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ws_layers STATIC ${sources})
target_link_libraries(ws_layers PUBLIC ws_runtime)
