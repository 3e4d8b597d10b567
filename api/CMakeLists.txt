# libsluice, and the files by which other builds find it.
include(CMakePackageConfigHelpers)

add_library(sluice_api SHARED checks.cpp node.cpp)
add_library(Sluice::sluice ALIAS sluice_api)
sluice_own_headers(sluice_api PRIVATE)
sluice_fast_path(sluice_api)
target_sources(sluice_api PUBLIC FILE_SET HEADERS BASE_DIRS ../include
                                 FILES ../include/sluice/sluice.hpp ../include/sluice/types.hpp)
target_compile_features(sluice_api PUBLIC cxx_std_20)
target_link_libraries(sluice_api PRIVATE sluice_endpoint)

# Until 1.0, each minor version may change the ABI.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(sluice_api PRIVATE LINKER:--version-script=${exports})
set_target_properties(sluice_api PROPERTIES
  OUTPUT_NAME sluice EXPORT_NAME sluice LINK_DEPENDS ${exports}
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

install(TARGETS sluice_api EXPORT Sluice LIBRARY DESTINATION lib FILE_SET HEADERS DESTINATION include
        INCLUDES DESTINATION include)
install(EXPORT Sluice NAMESPACE Sluice:: FILE SluiceConfig.cmake DESTINATION lib/cmake/Sluice)
write_basic_package_version_file(SluiceConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/SluiceConfigVersion.cmake DESTINATION lib/cmake/Sluice)
configure_file(sluice.pc.in sluice.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sluice.pc DESTINATION lib/pkgconfig)
