// Products of 16-bit operands.
#include "engine/tiled/device/product.cuh"

namespace snapfit::tiled {

SNAPFIT_PRODUCT_KERNELS(WarpCore, bf16, small, kSmallTile)
SNAPFIT_PRODUCT_KERNELS(WarpCore, bf16, large, kLargeTile)
SNAPFIT_PRODUCT_KERNELS(WarpCore, fp16, small, kSmallTile)
SNAPFIT_PRODUCT_KERNELS(WarpCore, fp16, large, kLargeTile)

}  // namespace snapfit::tiled
