// Regularised least squares on Cauchy's kernel, 1 / (1 + distance²), about a sample of the rows
// (Nyström's approximation). Its long tails serve dense and sparse regions with one width.
#pragma once

#include "fewsense/context.hpp"
#include "kernels/random.hpp"
#include "learning/radial_basis.hpp"
#include "learning/targets.hpp"

namespace fewsense {

struct KernelSettings {
  /// Distances are taken after the inputs' covariance, within classes if there are any, to minus
  /// this power. 0 leaves the inputs as they are, and 0.5 whitens them.
  double whitening = 0.25;
  /// The mean squared distance between two rows.
  double sharpness = 2;
  /// Against the sum of the squared errors.
  double ridge = 0.05;
  Index n_centres = 1024;
  /// With classes, a score beyond its target is no error, which makes this a support vector
  /// machine with a squared hinge. So many accelerated steps come close to that.
  int hinge_steps = 15;
};

/// Where the rows outnumber the centres, those that a small machine gets wrong are the likeliest
/// to be centres. For classes the outputs rise with the posterior, but need calibrating.
RadialBasis train_kernel_machine(MatrixView<const double> inputs, const Targets& targets,
                                 const KernelSettings& settings, Stream stream,
                                 const Context& context);

/// rows x outputs: what least squares on all the other rows would give for each.
FloatMatrix leave_one_out(MatrixView<const double> inputs, const Targets& targets,
                          const KernelSettings& settings, Stream stream, const Context& context);

}  // namespace fewsense
