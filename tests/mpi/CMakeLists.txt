# pytest runs the tests of this folder; CMake only builds the programs that they launch.
if(OPEN_MPI_FOUND)
  add_subdirectory(programs)
  add_subdirectory(cases)
  add_subdirectory(scenarios)
endif()
