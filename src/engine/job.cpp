#include "engine/job.hpp"

#include "core/optimizer.hpp"

namespace snapfit {

RowOrder Job::row_order(int member, i64 epoch) const {
  const Member& chosen = members[member];
  return {batching, chosen.settings.seed, epoch, rows_of(member), chosen.rows ? chosen.rows->data() : nullptr};
}

int Job::moments() const {
  int most = 0;
  for (const Member& member : members) most = greater(most, moments_needed(member.settings));
  return most;
}

}  // namespace snapfit
