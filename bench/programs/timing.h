#pragma once

double seconds_now(void);

// Sorts the samples, and returns the one that `percent` of them are below.
double percentile(double* samples, int count, int percent);
