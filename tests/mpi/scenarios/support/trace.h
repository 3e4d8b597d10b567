// What this rank has done in the current scenario, in the file trace-RANK, which outlives a crash.
#pragma once

void open_trace(void);

// Starts the trace anew with the line "scenario SEED", and ends the rank unless it is called again in time.
void begin_trace(long seed, int timeout_seconds);

void trace(const char* format, ...) __attribute__((format(printf, 1, 2)));
