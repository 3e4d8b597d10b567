pkg_check_modules(LIBFABRIC REQUIRED IMPORTED_TARGET GLOBAL libfabric>=1.17)

add_subdirectory(open_mpi/proof)
sluice_layer(adapter SOURCES job.cpp mpich/tags.cpp USES endpoint)

add_library(sluice-fi MODULE
  libfabric/address_vector.cpp
  libfabric/completion/completion_queue.cpp
  libfabric/completion/completions.cpp
  libfabric/completion/counter.cpp
  libfabric/completion/event_queue.cpp
  libfabric/completion/poll_set.cpp
  libfabric/domain.cpp
  libfabric/endpoint.cpp
  libfabric/info.cpp
  libfabric/memory_region.cpp
  libfabric/provider.cpp
  libfabric/shared_stack.cpp
  libfabric/transfer/atomic.cpp
  libfabric/transfer/rma.cpp
  libfabric/transfer/tagged.cpp
  libfabric/transfer/untagged.cpp
  loaded_mpi.cpp
  mpich/start.cpp
  open_mpi/repairs/btl.cpp
  open_mpi/repairs/buffered_sends.cpp
  open_mpi/repairs/cm/acknowledgements.cpp
  open_mpi/repairs/cm/cm.cpp
  open_mpi/repairs/cm/matched_probes.cpp
  open_mpi/repairs/cm/receives.cpp
  open_mpi/repairs/cm/revoke.cpp
  open_mpi/repairs/cm/sends.cpp
  open_mpi/repairs/modex.cpp
  open_mpi/repairs/ob1/eager_sends.cpp
  open_mpi/repairs/ob1/losses.cpp)
sluice_own_headers(sluice-fi PRIVATE)
sluice_fast_path(sluice-fi)
# Many of its files have a table of functions by the same name.
set_target_properties(sluice-fi PROPERTIES UNITY_BUILD OFF)
target_link_libraries(sluice-fi PRIVATE sluice_adapter sluice_proof PkgConfig::LIBFABRIC ${CMAKE_DL_LIBS})
target_compile_definitions(sluice-fi PRIVATE SLUICE_MAJOR=${PROJECT_VERSION_MAJOR}
                                             SLUICE_MINOR=${PROJECT_VERSION_MINOR})

# nodelete: libfabric unloads providers at exit, when the progress thread of an endpoint left open still runs.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/libfabric/exports.map)
target_link_options(sluice-fi PRIVATE LINKER:-z,nodelete LINKER:--version-script=${exports})
set_target_properties(sluice-fi PROPERTIES LINK_DEPENDS ${exports}
                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/libfabric)
install(TARGETS sluice-fi LIBRARY DESTINATION lib/libfabric)

add_subdirectory(open_mpi)
