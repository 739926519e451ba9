// Times EvergreenForest. Usage: driver P M DIMENSIONS N LIKELIHOOD_LENGTH REPEATS IN OUT.
// IN holds M priors and then a likelihood, as cubes of doubles. OUT gets the best time in seconds
// and then the result. That is the posteriors of a ConvolutionTree, timed from its construction
// over M + 1 messages in and out; or, if M is 1, the p-convolution of the two arrays.
#include <chrono>
#include <cstdio>

#include "Evergreen/evergreen.hpp"

using namespace evergreen;

static Tensor<double> read_cube(FILE *file, unsigned long dimensions, unsigned long side) {
  Tensor<double> table(Vector<unsigned long>(dimensions, side));
  if (fread(&table[0ul], sizeof(double), table.flat_size(), file) != table.flat_size()) exit(1);
  return table;
}

template <typename Work>
static double best_time(int repeats, Work work) {
  double best = 1e300;
  while (repeats--) {
    const auto started = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
    best = std::min(best, taken.count());
  }
  return best;
}

int main(int, char **argv) {
  const double p = atof(argv[1]);
  const unsigned long m = atol(argv[2]), dimensions = atol(argv[3]), n = atol(argv[4]);
  const int repeats = atoi(argv[6]);
  FILE *in = fopen(argv[7], "rb"), *out = fopen(argv[8], "wb");
  std::vector<Tensor<double>> cubes, results;
  for (unsigned long i = 0; i <= m; ++i)
    cubes.push_back(read_cube(in, dimensions, i < m ? n : atol(argv[5])));

  double seconds;
  if (m == 1) {
    results.resize(1);
    seconds = best_time(repeats, [&] { results[0] = numeric_p_convolve(cubes[0], cubes[1], p); });
  } else {
    std::vector<PMF> inputs, outputs(m + 1);
    for (const auto &cube : cubes) inputs.emplace_back(Vector<long>(dimensions, 0L), cube);
    seconds = best_time(repeats, [&] {
      ConvolutionTree tree(m, dimensions, p);
      for (unsigned long i = 0; i <= m; ++i) tree.receive_message_in(i, inputs[i]);
      for (unsigned long i = 0; i <= m; ++i) outputs[i] = tree.get_message_out(i);
    });
    for (unsigned long i = 0; i < m; ++i) {
      // The priors are all positive, so a message lacks only values that the total rules out.
      Tensor<double> posterior(cubes[i].data_shape());
      const Vector<unsigned long> corner = outputs[i].first_support();
      embed(posterior.start_at(corner), outputs[i].table());
      posterior.flat() *= cubes[i].flat();
      results.push_back(posterior);
    }
  }
  fwrite(&seconds, sizeof(double), 1, out);
  for (const auto &result : results) fwrite(&result[0ul], sizeof(double), result.flat_size(), out);
  return fclose(out);
}
