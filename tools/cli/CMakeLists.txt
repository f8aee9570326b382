find_package(CLI11 REQUIRED)
find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(warpsight-cli ${sources})
set_target_properties(warpsight-cli PROPERTIES OUTPUT_NAME warpsight)
target_include_directories(warpsight-cli SYSTEM PRIVATE ${STB_INCLUDE_DIR})
target_link_libraries(warpsight-cli PRIVATE warpsight ws_convert ws_files CLI11::CLI11)
