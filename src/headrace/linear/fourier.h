#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <vector>

// Discrete Fourier transforms of float or double, of any positive length, in O(n log n). None divides by the length.
// A transform is made once, and may then run on many threads.
namespace headrace::linear {

template <class T>
class Fourier {
 public:
  using Complex = std::complex<T>;

  Fourier(int64_t size, bool inverse);

  // Element i is in[i * stride]. The two must not overlap.
  void Run(const Complex* in, int64_t stride, Complex* out) const;

 private:
  struct Core;

  int64_t size_;
  std::shared_ptr<const Core> core_;
  // Only for a length with a large prime factor, which is done as a convolution of a length without one.
  std::vector<Complex> chirp_;
  std::vector<Complex> chirp_spectrum_;
};

// Between `size` real numbers and the first size / 2 + 1 of their spectrum.
template <class T>
class RealFourier {
 public:
  using Complex = std::complex<T>;

  RealFourier(int64_t size, bool inverse);

  void Forward(const T* in, Complex* out) const;
  // It ignores the imaginary parts that a real signal's spectrum cannot have.
  void Inverse(const Complex* in, T* out) const;

 private:
  int64_t size_;
  // An even number of samples is transformed as half as many complex ones, whose spectra the twiddles then part.
  Fourier<T> complex_;
  std::vector<Complex> twiddles_;
};

}  // namespace headrace::linear
