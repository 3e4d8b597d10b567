#pragma once

// The end of an MPICH rank's start-up; see base/launchers.hpp. These do nothing in any other process.

namespace sluice::mpich {

// From now on MPI_Abort and fatal errors end the job with their own code, not with SIGABRT.
void note_endpoint_opened();

// If that was the first endpoint, MPI_Init is about to fail. Tells a launcher that would not notice.
void note_endpoint_failed();

// The same for a peer whose settings differ from ours, if MPI_Init is still under way.
void note_peer_refused();

}  // namespace sluice::mpich
