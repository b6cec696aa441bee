#pragma once

// Special functions with TensorFlow's domains: outside them, the result is NaN.
namespace headrace::special {

double LogGamma(double x);
double Digamma(double x);
double Polygamma(double order, double x);
double Zeta(double x, double q);
// The regularized incomplete gamma and beta functions.
double LowerGamma(double a, double x);
double UpperGamma(double a, double x);
double IncompleteBeta(double a, double b, double x);

double NormalQuantile(double p);
double InverseErf(double x);
double Dawson(double x);
double ExponentialIntegral(double x);
double FresnelCos(double x);
double FresnelSin(double x);
double Spence(double x);

// A scaled I is divided by e^|x|, and a scaled K is multiplied by e^x.
double BesselI0(double x);
double BesselI1(double x);
double BesselI0Scaled(double x);
double BesselI1Scaled(double x);
double BesselJ0(double x);
double BesselJ1(double x);
double BesselK0(double x);
double BesselK1(double x);
double BesselK0Scaled(double x);
double BesselK1Scaled(double x);
double BesselY0(double x);
double BesselY1(double x);

}  // namespace headrace::special
