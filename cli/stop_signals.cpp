#include "stop_signals.hpp"

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "console.hpp"

namespace snapfit::cli {
namespace {

/// `timeout` and mpirun signal a process and then its group, so one request can arrive twice.
constexpr double kSameRequestSeconds = 1;

std::atomic<int> received = 0;
std::atomic<double> deadline = 0;

void on_signal(int signal) {
  const double now = seconds_since_start();
  double unset = 0;
  if (deadline.compare_exchange_strong(unset, now + kSameRequestSeconds)) received = signal;
  if (now > deadline) std::_Exit(status_after_signal(signal));
}

}  // namespace

void catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
}

int stop_signal() { return received; }

int status_of_run() { return received == 0 ? 0 : status_after_signal(received); }

}  // namespace snapfit::cli
