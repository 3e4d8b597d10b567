add_library(mpi_check STATIC check.c)
sluice_own_headers(mpi_check PUBLIC)
target_link_libraries(mpi_check PUBLIC PkgConfig::OPEN_MPI)

foreach(name assorted all_to_all background busy collectives crowd exchange flood guarded huge matching process sizes stranded)
  sluice_c_program(${name} mpi_check)
endforeach()
