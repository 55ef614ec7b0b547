// Products of 32-bit operands.
#include "engine/tiled/device/product.cuh"

namespace snapfit::tiled {

SNAPFIT_PRODUCT_KERNELS(WarpCore, fp32, small, kSmallTile)
SNAPFIT_PRODUCT_KERNELS(WarpCore, fp32, large, kLargeTile)
SNAPFIT_PRODUCT_KERNELS(WarpCore, tf32, small, kSmallTile)
SNAPFIT_PRODUCT_KERNELS(WarpCore, tf32, large, kLargeTile)

}  // namespace snapfit::tiled
