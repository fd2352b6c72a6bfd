/// The child's side of a conformance run.
#ifndef TENON_CONFORMANCE_WORKER_H
#define TENON_CONFORMANCE_WORKER_H

/// Runs the cases that the request on standard input selects, and sends a record for each to
/// standard output. Returns the exit status.
int conform_worker(void);

#endif
