// Ctrl-C and SIGTERM as a request to stop and save.
#pragma once

namespace snapfit::cli {

/// From now on the first signal only sets what `stop_signal` returns. One that comes over a second
/// later ends the process.
void catch_stop_signals();

/// The signal that asked to stop, or 0.
int stop_signal();

/// The exit status of a run that did all that was asked of it, or that a signal stopped.
int status_of_run();

}  // namespace snapfit::cli
