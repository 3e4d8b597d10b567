pkg_check_modules(LIBFABRIC REQUIRED IMPORTED_TARGET GLOBAL libfabric>=1.17)

add_library(sluice-fi MODULE address_vector.cpp atomic.cpp completion_queue.cpp completions.cpp counter.cpp
                             domain.cpp endpoint.cpp event_queue.cpp info.cpp memory_region.cpp open_mpi.cpp
                             open_mpi_losses.cpp open_mpi_pml.cpp poll_set.cpp provider.cpp rma.cpp
                             tagged.cpp untagged.cpp)
sluice_own_headers(sluice-fi PRIVATE)
sluice_fast_path(sluice-fi)
target_link_libraries(sluice-fi PRIVATE sluice_endpoint PkgConfig::LIBFABRIC ${CMAKE_DL_LIBS})
target_compile_definitions(sluice-fi PRIVATE SLUICE_MAJOR=${PROJECT_VERSION_MAJOR}
                                             SLUICE_MINOR=${PROJECT_VERSION_MINOR})

# nodelete: libfabric unloads providers at exit, when the keeper of an endpoint left open still runs.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(sluice-fi PRIVATE LINKER:-z,nodelete LINKER:--version-script=${exports})
set_target_properties(sluice-fi PROPERTIES LINK_DEPENDS ${exports}
                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/libfabric)
install(TARGETS sluice-fi LIBRARY DESTINATION lib/libfabric)
