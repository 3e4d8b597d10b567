# tests/lab/libraries.py builds this for the other MPI libraries too.
sluice_c_program(cases mpi_check)
target_sources(tests_mpi_cases_cases PRIVATE cancel.c completion.c lifetimes.c restart.c send_first.c)
sluice_own_headers(tests_mpi_cases_cases PRIVATE)
