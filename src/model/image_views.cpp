#include "model/image_views.hpp"

#include "core/pixels.hpp"

namespace snapfit {

std::vector<ImageView> views_of(Tta tta, const Extent& image) {
  if (tta == Tta::none) return {};
  const int forms = tta == Tta::shift ? 1 : 2;
  const std::vector<int> shifts = tta == Tta::flip ? std::vector{0} : std::vector{0, 1, -1};
  std::vector<ImageView> views;
  for (const int shift : shifts) {
    const float share = shifts.size() == 1 ? 1.F : shift == 0 ? 0.5F : 0.25F;
    for (int form = 0; form < forms; ++form) {
      const bool flip = form == 1;
      // A jitter mirrors and then shifts, and a view is the mirror image of a shifted one.
      const Jitter jitter{flip, true, shift, flip ? -shift : shift};
      ImageView& view = views.emplace_back(ImageView{.weight = share / static_cast<float>(forms)});
      for (int y = 0; y < image.height; ++y) {
        for (int x = 0; x < image.width; ++x) view.sources.push_back(jitter.source(y, x, image.height, image.width));
      }
    }
  }
  return views;
}

}  // namespace snapfit
