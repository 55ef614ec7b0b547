// One rank of the tests' shared sweep: sweep_rank FOLDER [RANK TO KILL].
#include <csignal>
#include <cstdio>

#include "data.hpp"

int main(int count, char** arguments) {
  using namespace snapfit;
  SweepOptions options = test::shared_sweep(arguments[1]);
  options.rank = Rank::from_environment();
  const bool doomed = count > 2 && arguments[2] == std::to_string(options.rank.index);
  options.on_progress = [&](const SweepProgress& progress) {
    if (doomed && progress.done > 0.5) std::raise(SIGKILL);
    if (doomed) test::outwait_the_reporter();
    return true;
  };
  const SweepResult result = sweep(test::blobs(300), options);
  std::printf("rank %d of %d%s%s\n", options.rank.index, options.rank.count, result.skipped > 0 ? " skipped" : "",
              result.complete ? " complete" : "");
}
