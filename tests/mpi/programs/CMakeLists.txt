add_library(mpi_check STATIC check.c)
sluice_own_headers(mpi_check PUBLIC)
target_link_libraries(mpi_check PUBLIC PkgConfig::OPEN_MPI)

foreach(name assorted all_to_all background busy collectives crowd exchange flood guarded huge limited matching process sizes steady stranded)
  sluice_c_program(${name} mpi_check)
endforeach()

# tests/lab/libraries.py builds these, and some of the above, for the other MPI libraries too.
foreach(name clients component datatypes debugged digest ending gpu repaired restarts spawns
        survivors threads unreceived windows)
  sluice_c_program(${name} mpi_check)
endforeach()

add_library(fake_cuda SHARED fake_cuda.c)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
