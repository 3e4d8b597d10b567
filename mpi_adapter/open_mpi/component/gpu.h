// The endpoint reads and writes buffers with the processor, so it cannot take a GPU's memory.
#pragma once

void find_gpu_library(void);
// Ends the job if `buffer` is a GPU's.
void refuse_gpu_buffer(const void* buffer);
