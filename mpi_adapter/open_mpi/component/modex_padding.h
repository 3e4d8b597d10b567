// When processes connect or spawn, Open MPI 5's launcher misreads what they have published: it starts some 60
// bytes in, and takes what it finds for counts and types. Random bytes there can crash it. So the first key
// that a rank publishes ends in these, which it rejects cleanly wherever it starts.
#pragma once

#define SLUICE_MODEX_PADDING                                         \
  "zzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzz" \
  "zzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzz"
