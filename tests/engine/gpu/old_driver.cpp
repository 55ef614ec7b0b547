// A stand-in for the libcuda.so.1 of CUDA 11.4, which gets no further than being asked its version.
extern "C" int cuDriverGetVersion(int* version) {
  *version = 11'040;
  return 0;
}
