// Figures as people read them, the same in the terminal and in reports.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "snapfit/runtime.hpp"

namespace snapfit {

/// Four significant digits, but every digit of a whole part.
std::string figure_text(double value);

/// A share from 0 to 1, such as "12.5%".
std::string percent_text(double share);

/// Three decimals, or a dash where there was nothing to count.
std::string ratio_text(std::optional<double> ratio);

/// A metric's value, with accuracy in percent.
std::string metric_text(std::string_view name, double value);

/// Such as "3.8 us", "41 ms", "1.25 s" or "3 min 20 s".
std::string duration_text(double seconds);

/// Days since 1970, as YYYY-MM-DD.
std::string date_text(double days);

/// Such as "fused on cuda in bf16 (NVIDIA H100)".
std::string engine_text(const EngineInfo& engine);

/// Such as "host-to-device".
std::string_view phase_name(Phase phase);

struct PhaseTime {
  std::string_view name;
  double seconds = 0;
  std::vector<ProfileEntry> layers;  ///< The part of the time that belongs to single layers.
};

/// Every phase in order, even those that took no time.
std::vector<PhaseTime> by_phase(std::span<const ProfileEntry> profile);

}  // namespace snapfit
