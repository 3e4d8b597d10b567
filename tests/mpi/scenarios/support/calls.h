// MPI's point-to-point calls, by mode and by way of completion.
#pragma once

#include "tests/mpi/scenarios/support/buffer.h"

typedef enum { kStandard, kSynchronous, kBuffered, kReady, kModes } Mode;
typedef enum { kBlocking, kNonblocking, kPersistent } Call;

const char* mode_name(Mode mode);
const char* call_name(Call call);

// Returns a null request for a blocking call, and one that is not started for a persistent one.
MPI_Request call_send(Mode mode, Call call, const Buffer* buffer, int to, int tag, MPI_Comm comm);

// Completes the request with one of the wait and test calls. Returns its error class.
int complete(MPI_Request* request, MPI_Status* status, Random random);

// Makes every error fatal but truncation, which `outcome` reports.
void allow_truncation(void);

// The error class of this thread's last call, which returned `returned`.
int outcome(int returned);

bool was_cancelled(const MPI_Status* status);

// Whether the status is of a message from that source, with that tag, of that many units.
bool describes(const MPI_Status* status, int source, int tag, int unit, int units);
