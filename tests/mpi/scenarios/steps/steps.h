// The families of steps. Every member of the team calls one with the same draws, and it leaves nothing
// pending.
#pragma once

#include "tests/mpi/scenarios/support/random.h"
#include "tests/mpi/scenarios/support/team.h"

typedef void Step(const Team* team, Random random);

Step exchange_step;    // messages in every mode, sent, received and completed in a drawn order
Step wildcard_step;    // messages whose order of arrival is open
Step cancel_step;      // sends and receives that are cancelled at some stage
Step send_first_step;  // blocking sends before any receive
Step collective_step;  // blocking and non-blocking collectives
Step window_step;      // one-sided calls
Step thread_step;      // other steps, side by side
