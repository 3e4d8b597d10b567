# tests/lab/libraries.py builds this for the other MPI libraries too.
sluice_c_program(scenarios mpi_check)
target_sources(tests_mpi_scenarios_scenarios PRIVATE accesses.c buffer.c calls.c cancels.c collectives.c exchange.c
               exchange_plan.c random.c send_first.c team.c threads.c trace.c wildcards.c windows.c)
sluice_own_headers(tests_mpi_scenarios_scenarios PRIVATE)
