file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ws_api OBJECT ${sources})
target_compile_definitions(ws_api PRIVATE WARPSIGHT_VERSION="${PROJECT_VERSION}")
target_link_libraries(ws_api PUBLIC ws_nets)

add_library(warpsight SHARED)
target_link_libraries(warpsight PRIVATE ws_api ws_backend)
target_include_directories(warpsight INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_options(warpsight PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                      LINKER:--no-undefined LINKER:--as-needed)
if(SKBUILD)  # The Python package holds the library, and the header from which it reads the declarations.
  install(TARGETS warpsight LIBRARY DESTINATION warpsight)
  install(FILES warpsight.h DESTINATION warpsight)
else()
  set_target_properties(warpsight PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endif()
