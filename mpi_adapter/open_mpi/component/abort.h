#pragma once

// Prints one line and ends the job, for a failure that no MPI call could return to the program.
_Noreturn void abort_job(const char* format, ...) __attribute__((format(printf, 1, 2)));
