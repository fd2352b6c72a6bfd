/// The child's side of a conformance run.
#ifndef TENON_CONFORMANCE_WORKER_H
#define TENON_CONFORMANCE_WORKER_H

/// Runs the cases that `arguments`, from `settings_to_arguments`, select, and sends a record for
/// each. Returns the exit status.
int conform_worker(int count, char** arguments);

#endif
