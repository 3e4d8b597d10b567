# The engine and the probe need no MPI. The component is built here for the system's Open MPI, and by
# `sluice add-mpi` for any other, from the copy of its source in share/.
set(lib ${PROJECT_BINARY_DIR}/lib)

add_library(sluice-open-mpi SHARED engine/engine.cpp)
sluice_own_headers(sluice-open-mpi PRIVATE)
sluice_fast_path(sluice-open-mpi)
target_link_libraries(sluice-open-mpi PRIVATE sluice_adapter)
target_compile_definitions(sluice-open-mpi PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
# nodelete: Open MPI unloads its components, and DPDK cannot be started twice.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/engine/exports.map)
target_link_options(sluice-open-mpi PRIVATE LINKER:-z,nodelete LINKER:--version-script=${exports})
set_target_properties(sluice-open-mpi PROPERTIES LINK_DEPENDS ${exports})
install(TARGETS sluice-open-mpi LIBRARY DESTINATION lib)

add_executable(find-component probe/find_component.c)
target_link_libraries(find-component PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(find-component PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${lib}/sluice/open_mpi)
install(TARGETS find-component RUNTIME DESTINATION lib/sluice/open_mpi)

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} component/*.[ch])
foreach(file IN LISTS files)
  configure_file(${file} ${PROJECT_BINARY_DIR}/share/sluice/${file} COPYONLY)
endforeach()
install(FILES ${files} DESTINATION share/sluice/component)

add_custom_target(open_mpi_route DEPENDS sluice-open-mpi find-component)

find_path(OPEN_MPI_INTERNALS ompi/mca/pml/pml.h PATHS ${OPEN_MPI_INCLUDE_DIRS} PATH_SUFFIXES openmpi NO_DEFAULT_PATH)
if(OPEN_MPI_INTERNALS AND OPEN_MPI_VERSION MATCHES "^(4\\.1|5\\.0)\\.")
  set(folder sluice/open_mpi/${OPEN_MPI_VERSION})
  add_library(mca_pml_sluice MODULE ${files})
  target_include_directories(mca_pml_sluice SYSTEM PRIVATE ${OPEN_MPI_INTERNALS} ${PMIX_INCLUDE_DIRS})
  target_compile_definitions(mca_pml_sluice PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
  target_compile_options(mca_pml_sluice PRIVATE ${OPEN_MPI_ATOMICS})
  target_link_libraries(mca_pml_sluice PRIVATE sluice-open-mpi PkgConfig::OPEN_MPI ${CMAKE_DL_LIBS})
  sluice_fast_path(mca_pml_sluice)
  set_target_properties(mca_pml_sluice PROPERTIES
    PREFIX "" C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${lib}/${folder}
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../../..")
  # Open MPI finds a component by its file's name, and one file holds both.
  file(MAKE_DIRECTORY ${lib}/${folder})
  file(CREATE_LINK mca_pml_sluice.so ${lib}/${folder}/mca_btl_sluice.so SYMBOLIC)
  install(TARGETS mca_pml_sluice LIBRARY DESTINATION lib/${folder})
  install(FILES ${lib}/${folder}/mca_btl_sluice.so DESTINATION lib/${folder})
  add_dependencies(open_mpi_route mca_pml_sluice)
endif()
