// The most that snapfit accepts. Each is far above real use, and is checked before memory is taken.
#pragma once

#include <cstddef>

namespace snapfit::limits {

inline constexpr std::size_t kModelTextBytes = 65'536;
inline constexpr int kModelNesting = 16;
inline constexpr int kLayerUnits = 1 << 24;
inline constexpr int kWhitenedValues = 256;  ///< In a patch. Finding its eigenvectors takes cubic time.
inline constexpr int kKernelSide = 1024;
inline constexpr long kValuesPerRow = 1 << 28;
inline constexpr long kParameters = 1'000'000'000;
inline constexpr std::size_t kCachedKernelBytes = 64 << 20;

inline constexpr std::size_t kSafetensorsHeaderBytes = 100'000'000;
inline constexpr std::size_t kSafetensorsHeaderValues = 1'000'000;
inline constexpr int kEpochs = 10'000'000;
inline constexpr int kEnsembleMembers = 10'000;
inline constexpr std::size_t kSweepModels = 1'000'000;  ///< Members times folds.
inline constexpr int kFolds = 1000;
inline constexpr int kPickedMembers = 256;  ///< In an ensemble that a sweep picks.

inline constexpr std::size_t kUnpackedBytes = 32UL << 30;
inline constexpr std::size_t kUnpackedFreelyBytes = 128UL << 20;  ///< Past this, `kUnpackedRatio` holds too.
inline constexpr std::size_t kUnpackedRatio = 250;
inline constexpr std::size_t kArrayHeaderBytes = 65'536;
inline constexpr std::size_t kArrayRows = 2'000'000'000;
inline constexpr std::size_t kTargetsPerRow = 65'536;
inline constexpr int kImageSide = 32'768;
inline constexpr long kImagePixels = 1 << 27;
inline constexpr int kJpegScans = 256;
inline constexpr int kFolderDepth = 16;
inline constexpr std::size_t kDownloadBytes = 1UL << 30;
inline constexpr std::size_t kColumns = 1 << 20;
inline constexpr std::size_t kTableRows = 2'000'000'000;
inline constexpr std::size_t kTableRowBytes = 64 << 20;
inline constexpr std::size_t kClasses = 100'000;
inline constexpr int kBins = 4096;
inline constexpr std::size_t kEmbeddedCategories = 1 << 20;
inline constexpr std::size_t kEncodingBytes = 100'000'000;

}  // namespace snapfit::limits
