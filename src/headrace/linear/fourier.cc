#include "headrace/linear/fourier.h"

#include <algorithm>
#include <bit>
#include <kissfft/kissfft.hh>
#include <numbers>

#include "headrace/tensor/buffer.h"

namespace headrace::linear {
namespace {

// KissFFT has fast steps for these factors. Its step for any other takes quadratic time and is not safe on threads.
bool HasOnlySmallFactors(int64_t size) {
  for (const int factor : {2, 3, 5}) {
    while (size % factor == 0) size /= factor;
  }
  return size == 1;
}

// The point that is `steps` of `count` clockwise around the unit circle, or anticlockwise for an inverse.
template <class T>
std::complex<T> Turn(int64_t steps, int64_t count, bool inverse) {
  const double turns = static_cast<double>(steps) / static_cast<double>(count);
  return std::complex<T>(std::polar(1.0, (inverse ? 2 : -2) * std::numbers::pi * turns));
}

}  // namespace

template <class T>
struct Fourier<T>::Core : kissfft<T> {
  using kissfft<T>::kissfft;
};

template <class T>
Fourier<T>::Fourier(int64_t size, bool inverse) : size_(size) {
  if (HasOnlySmallFactors(size)) {
    core_ = std::make_shared<Core>(size, inverse);
    return;
  }
  // Bluestein's way: since 2jk = j^2 + k^2 - (k - j)^2, the sum over j is a convolution with a chirp.
  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * size - 1)));
  core_ = std::make_shared<Core>(padded, false);
  std::vector<Complex> filter(padded);
  for (int64_t k = 0, square = 0; k < size; square = (square + 2 * k++ + 1) % (2 * size)) {
    chirp_.push_back(Turn<T>(square, 2 * size, inverse));
    filter[k] = filter[(padded - k) % padded] = std::conj(chirp_[k]) / static_cast<T>(padded);
  }
  chirp_spectrum_.resize(padded);
  core_->transform(filter.data(), chirp_spectrum_.data());
}

template <class T>
void Fourier<T>::Run(const Complex* in, int64_t stride, Complex* out) const {
  if (size_ == 1) {
    *out = *in;
    return;
  }
  if (chirp_.empty()) {
    core_->transform(in, out, 0, 1, stride);
    return;
  }
  const int64_t padded = std::ssize(chirp_spectrum_);
  const Scratch<Complex> signal(padded);
  const Scratch<Complex> spectrum(padded);
  for (int64_t k = 0; k < padded; ++k) signal[k] = k < size_ ? in[k * stride] * chirp_[k] : Complex();
  core_->transform(signal.data(), spectrum.data());
  // Between two conjugations, the forward transform is the inverse one.
  for (int64_t k = 0; k < padded; ++k) spectrum[k] = std::conj(spectrum[k] * chirp_spectrum_[k]);
  core_->transform(spectrum.data(), signal.data());
  for (int64_t k = 0; k < size_; ++k) out[k] = std::conj(signal[k]) * chirp_[k];
}

template <class T>
RealFourier<T>::RealFourier(int64_t size, bool inverse)
    : size_(size), complex_(size % 2 == 0 ? size / 2 : size, inverse) {
  for (int64_t k = 0; size % 2 == 0 && k < size / 2; ++k) {
    twiddles_.push_back(Turn<T>(k, size, inverse) * Complex(0, inverse ? 1 : -1));
  }
}

template <class T>
void RealFourier<T>::Forward(const T* in, Complex* out) const {
  const int64_t half = size_ / 2;
  if (size_ % 2 != 0) {
    const Scratch<Complex> both(2 * size_);
    std::copy_n(in, size_, both.data());
    complex_.Run(both.data(), 1, &both[size_]);
    std::copy_n(&both[size_], half + 1, out);
    out[0].imag(0);
    return;
  }
  complex_.Run(reinterpret_cast<const Complex*>(in), 1, out);
  out[half] = out[0].real() - out[0].imag();
  out[0] = out[0].real() + out[0].imag();
  for (int64_t k = 1; 2 * k <= half; ++k) {
    const Complex mirrored = std::conj(out[half - k]);
    const Complex even = T(0.5) * (out[k] + mirrored);
    const Complex odd = T(0.5) * (out[k] - mirrored) * twiddles_[k];
    out[k] = even + odd;
    out[half - k] = std::conj(even - odd);
  }
}

template <class T>
void RealFourier<T>::Inverse(const Complex* in, T* out) const {
  const int64_t half = size_ / 2;
  if (size_ % 2 != 0) {
    const Scratch<Complex> both(2 * size_);
    both[0] = in[0].real();
    for (int64_t k = 1; k < size_; ++k) both[k] = k <= half ? in[k] : std::conj(in[size_ - k]);
    complex_.Run(both.data(), 1, &both[size_]);
    for (int64_t k = 0; k < size_; ++k) out[k] = both[size_ + k].real();
    return;
  }
  const Scratch<Complex> joined(half);
  joined[0] = {in[0].real() + in[half].real(), in[0].real() - in[half].real()};
  for (int64_t k = 1; k < half; ++k) {
    const Complex mirrored = std::conj(in[half - k]);
    joined[k] = in[k] + mirrored + (in[k] - mirrored) * twiddles_[k];
  }
  complex_.Run(joined.data(), 1, reinterpret_cast<Complex*>(out));
}

template class Fourier<float>;
template class Fourier<double>;
template class RealFourier<float>;
template class RealFourier<double>;

}  // namespace headrace::linear
