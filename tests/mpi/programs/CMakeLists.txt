add_library(mpi_check STATIC check.c)
sluice_own_headers(mpi_check PUBLIC)
target_link_libraries(mpi_check PUBLIC PkgConfig::OPEN_MPI)

foreach(name assorted all_to_all background busy collectives crowd exchange flood guarded huge limited matching process sizes steady stranded)
  sluice_c_program(${name} mpi_check)
endforeach()

# tests/lab/libraries.py builds these, and some of the above, for the other MPI libraries too.
foreach(name clients datatypes debugged digest ending repaired spawns survivors threads unreceived windows)
  sluice_c_program(${name} mpi_check)
endforeach()
