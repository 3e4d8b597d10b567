add_library(mpi_check STATIC check.c)
sluice_own_headers(mpi_check PUBLIC)
target_link_libraries(mpi_check PUBLIC PkgConfig::OPEN_MPI)

# Tests ask for a program by its name alone. tests/lab/libraries.py builds it for the other MPI libraries.
foreach(path failures/busy failures/clients failures/debugged failures/ending failures/hangs
             failures/stranded failures/survivors failures/too_late
             libraries/component libraries/gpu libraries/repaired libraries/restarts libraries/spawns
             messages/all_to_all messages/assorted messages/background messages/collectives messages/crowd
             messages/datatypes messages/digest messages/exchange messages/flood messages/huge messages/matching
             messages/sizes messages/threads messages/unreceived messages/windows
             process/guarded process/limited process/process process/steady)
  sluice_c_program(${path} mpi_check)
endforeach()

add_library(fake_cuda SHARED libraries/fake_cuda.c)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
