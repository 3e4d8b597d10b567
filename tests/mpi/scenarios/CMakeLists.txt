# tests/lab/libraries.py builds this for the other MPI libraries too.
sluice_c_program(scenarios mpi_check)
target_sources(tests_mpi_scenarios_scenarios PRIVATE
  steps/accesses.c steps/cancels.c steps/collectives.c steps/exchange.c steps/exchange_plan.c steps/send_first.c
  steps/threads.c steps/wildcards.c steps/windows.c
  support/buffer.c support/calls.c support/random.c support/team.c support/trace.c)
sluice_own_headers(tests_mpi_scenarios_scenarios PRIVATE)
