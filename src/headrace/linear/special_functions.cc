#include "headrace/linear/special_functions.h"

#include <cmath>
#include <complex>
#include <limits>
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

namespace headrace::special {
namespace {

using std::numbers::pi;
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// term(0) + term(1) + ..., until the terms no longer count. They are asked for in order.
template <class Term>
auto SumOfSeries(Term term) {
  auto sum = term(0);
  for (int n = 1; n < 500; ++n) {
    const auto next = term(n);
    sum += next;
    if (!(std::abs(next) > 1e-16 * std::abs(sum))) break;
  }
  return sum;
}

// The integral of e^(c t^2) from 0 to x.
template <class T>
T GaussianIntegral(T c, double x) {
  return SumOfSeries([=, power = T(x)](double n) mutable {
    if (n > 0) power *= c * (x * x / n);
    return power / (2 * n + 1);
  });
}

// C(x) + i S(x).
std::complex<double> Fresnel(double x) {
  if (x < 0) return -Fresnel(-x);
  if (x < 2.5) return GaussianIntegral(std::complex(0.0, pi / 2), x);
  const std::complex<double> limit(0.5, 0.5);
  if (x > 1e100) return limit;
  // It is (1 + i) / 2 erf(z), and erfc has a continued fraction.
  const std::complex<double> z = std::conj(limit) * (std::sqrt(pi) * x);
  std::complex<double> fraction = z;
  for (int n = 40; n > 0; --n) fraction = z + std::conj(fraction) * (0.5 * n / std::norm(fraction));
  return limit * (1.0 - std::polar(std::numbers::inv_sqrtpi, pi / 2 * x * x) / fraction);
}

// For |x| <= 1/2.
double Dilogarithm(double x) {
  return SumOfSeries([=, power = 1.0](double n) mutable { return (power *= x) / ((n + 1) * (n + 1)); });
}

}  // namespace

double LogGamma(double x) { return Eigen::numext::lgamma(x); }
double Digamma(double x) { return Eigen::numext::digamma(x); }
double Polygamma(double order, double x) {
  return order < 0 ? kNaN : order == 0 ? Digamma(x) : Eigen::numext::polygamma(order, x);
}
double Zeta(double x, double q) { return Eigen::numext::zeta(x, q); }
double LowerGamma(double a, double x) { return Eigen::numext::igamma(a, x); }
double UpperGamma(double a, double x) { return Eigen::numext::igammac(a, x); }
double IncompleteBeta(double a, double b, double x) { return Eigen::numext::betainc(a, b, x); }

double NormalQuantile(double p) {
  if (p == 0 || p == 1) return std::copysign(std::numeric_limits<double>::infinity(), p - 0.5);
  return p > 0 && p < 1 ? Eigen::numext::ndtri(p) : kNaN;
}

double InverseErf(double x) { return NormalQuantile(0.5 * x + 0.5) / std::numbers::sqrt2; }

double Dawson(double x) {
  if (std::abs(x) < 6.5) return std::exp(-x * x) * GaussianIntegral(1.0, x);
  return SumOfSeries([=, term = 0.5 / x](double n) mutable { return n == 0 ? term : term *= (n - 0.5) / (x * x); });
}

double ExponentialIntegral(double x) {
  if (x < 42) {
    const double series = SumOfSeries([=, power = 1.0](double n) mutable { return (power *= x / (n + 1)) / (n + 1); });
    return std::numbers::egamma + std::log(x) + series;
  }
  return std::exp(x) * SumOfSeries([=, term = 1 / x](double n) mutable { return n == 0 ? term : term *= n / x; });
}

double FresnelCos(double x) { return Fresnel(x).real(); }
double FresnelSin(double x) { return Fresnel(x).imag(); }

double Spence(double x) {
  if (x > 1.5) return std::isinf(x) ? kNaN : -Spence(1 / x) - 0.5 * std::log(x) * std::log(x);
  if (x >= 0.5) return Dilogarithm(1 - x);
  return pi * pi / 6 - (x == 0 ? 0 : std::log(x) * std::log1p(-x) + Dilogarithm(x));
}

double BesselI0(double x) { return Eigen::numext::bessel_i0(x); }
double BesselI1(double x) { return Eigen::numext::bessel_i1(x); }
double BesselI0Scaled(double x) { return Eigen::numext::bessel_i0e(x); }
double BesselI1Scaled(double x) { return Eigen::numext::bessel_i1e(x); }
double BesselJ0(double x) { return Eigen::numext::bessel_j0(x); }
double BesselJ1(double x) { return Eigen::numext::bessel_j1(x); }
double BesselK0(double x) { return Eigen::numext::bessel_k0(x); }
double BesselK1(double x) { return Eigen::numext::bessel_k1(x); }
double BesselK0Scaled(double x) { return Eigen::numext::bessel_k0e(x); }
double BesselK1Scaled(double x) { return Eigen::numext::bessel_k1e(x); }
double BesselY0(double x) { return Eigen::numext::bessel_y0(x); }
double BesselY1(double x) { return Eigen::numext::bessel_y1(x); }

}  // namespace headrace::special
